// What the server answers. Times are nanoseconds since the trace began.
// scripts/page makes this file from the Rust types; see viewer/src/typescript.rs.

export type Argument = { set_by: number, value: string, dead: boolean, };

export type BuildLog = { device: string, text: string, };

export type Captures = {
/**
 * Those that have any data.
 */
objects: Array<Name>,
/**
 * The one asked for, or else the one whose data is nearest to the call.
 */
object: Name | null, pieces: Array<Piece>, };

export type Details = {
/**
 * Each parameter's name, value, and whether it is an output.
 */
arguments: Array<[string, string, boolean]>, error: string | null,
/**
 * The function that made the call, and its source file's path and line.
 */
place: string | null, source: [string, number] | null,
/**
 * With `--stacks`: `place`, and then its callers.
 */
stack: Array<string>, notes: Array<string>, objects: Array<Name>, waits: Array<number>, seq: number, thread: number, function: string,
/**
 * The whole call, with its result.
 */
text: string, start: number, end: number | null, failed: boolean, repeat: number, by_cltap: boolean,
/**
 * The program's count after a retain or a release.
 */
references: number | null, };

/**
 * A device as each process used it, from its first command's start to its last one's end.
 */
export type DeviceStats = { name: string, commands: number, busy_ns: number, idle_ns: number, };

export type Direction = "host-to-device" | "device-to-host" | "device-to-device" | "host-to-host" | "fill" | "map";

export type Entry = { id: Name, summary: string, address: string,
/**
 * The call, unless the trace did not see it.
 */
created: number | null, released: number | null, references: number, parent: Name | null,
/**
 * The other API's resource that it wraps.
 */
surface: string | null, };

/**
 * One call's part in a finding.
 */
export type Evidence = { call: number, thread: number, function: string, text: string,
/**
 * Where the call was made, as far as the program's symbols tell.
 */
place: string | null, file: string | null, line: number | null,
/**
 * With `--stacks`: `place`, and then its callers.
 */
stack?: Array<string>, };

export type Finding = {
/**
 * Markdown.
 */
explanation: string, workarounds: Array<Workaround>, id: string, severity: Severity, message: string,
/**
 * How often it happened; the details are the first time's.
 */
count: number,
/**
 * The calls of `evidence`, in order.
 */
calls: Array<number>, fixes: Array<string>,
/**
 * The workaround that kept this bug of the program's from the driver.
 */
worked_around_by: string | null,
/**
 * Whose fault it is by the specification, or that the trace cannot tell.
 */
cause: string,
/**
 * What to change in the program.
 */
advice: string | null, evidence: Array<Evidence>,
/**
 * Lines that belong to no call.
 */
remarks: Array<string>, };

export type FunctionStats = { name: string, calls: number, failed: number,
/**
 * Calls that the trace keeps as a count. The times leave them out.
 */
folded: number, total_ns: number, mean_ns: number, max_ns: number, };

export type ImageLayout = { size: [number, number, number], description: string, pixel_bytes: number,
/**
 * A letter for each value, in the order of [`Format::values`]. `x` is padding.
 */
channels: string,
/**
 * The values that are black and white by default.
 */
range: [number, number], };

/**
 * Wrapping, acquiring and handing back surfaces of other APIs.
 */
export type Interop = { calls: number, host_ns: number,
/**
 * Of `process_ns`, from 0 to 1.
 */
host_share: number, device_ns: number | null,
/**
 * Of all commands' device time.
 */
device_share: number | null, };

/**
 * The call's kernel, or else the one launched last.
 */
export type Kernel = { id: Name, name: string | null, arguments: Array<Argument | null>, };

/**
 * What `--sanitize` has covered. All text in it is safe to print.
 */
export type KernelChecks = { checks: Array<string>, launches: number, checked: number,
/**
 * Some checks did not run in these, or not to the end.
 */
partly_checked: number,
/**
 * The trace ends before their reports.
 */
unfinished: number, gaps: Array<Unchecked>,
/**
 * Further gaps in launches, for which `gaps` has no room.
 */
unlisted: number, };

export type KernelLine = { kernel: string,
/**
 * A header, what `#line` names, or else the program, such as `program#1`.
 */
kernel_file: string, kernel_line: number, kernel_text: string,
/**
 * The first character of `kernel_text` that is meant, from 0, and how many are.
 */
kernel_mark: [number, number] | null, };

export type KernelStats = { name: string, launches: number, device: KernelTime | null,
/**
 * The first few that differ, most used first.
 */
work_sizes: Array<WorkSize>, launches_of_other_sizes: number, };

/**
 * The median and the 99th percentile are within 1%.
 */
export type KernelTime = {
/**
 * The launches that have device times.
 */
count: number, total_ns: number, mean_ns: number, median_ns: number, p99_ns: number, max_ns: number, };

export type Lane = { "kind": "thread", "number": number } | { "kind": "user_events" } | { "kind": "queue", "number": number } | { "kind": "device", "number": number };

/**
 * How bytes are to be read.
 */
export type Layout = { bytes: number, image: ImageLayout | null, };

export type Life = { uses: Array<Row>,
/**
 * Uses are left out after this one.
 */
gap_after: number | null, id: Name, summary: string, address: string,
/**
 * The call, unless the trace did not see it.
 */
created: number | null, released: number | null, references: number, parent: Name | null,
/**
 * The other API's resource that it wraps.
 */
surface: string | null, };

export type Lives = { previous: Life | null, this: Life, next: Life | null,
/**
 * A call that tried to take its place and made no object.
 */
refused: Row | null, };

export type Measured = { stats: Stats | null, error: string | null, running: boolean, };

export type Name = string;

export type Page = {
/**
 * In the trace's order, whichever way the search went.
 */
rows: Array<Row>,
/**
 * The `from` of the next page, unless this one reached the end.
 */
next: number | null, };

export type Pending = { seq: number, function: string, kernel: string | null, queue: Name | null, status: string | null, after: Array<number>, };

export type Piece = {
/**
 * Counts the trace's pieces.
 */
number: number, seq: number, role: Role,
/**
 * What undoes the shift that the library found in it.
 */
fitted: Pitches | null, bytes: number, image: ImageLayout | null, };

/**
 * The pitches that the program gave for a copy, and those that the driver used.
 */
export type Pitches = { way: Way, given_row: number, given_slice: number, used_row: number, used_slice: number, };

export type ProcessStats = { trace: string, program: string, host: string, pid: number,
/**
 * After the earliest process's first call.
 */
start_ns: number, duration_ns: number, calls: number, threads: number, blocked_ns: number, device_busy_ns: number | null, peak_device_bytes: number, };

export type ProgramSource = { id: Name,
/**
 * The name of the kernel that was asked for.
 */
kernel: string | null,
/**
 * The one that made the program.
 */
function: string,
/**
 * Absent for a program from binaries or IL.
 */
text: string | null, builds: Array<Row>, logs: Array<BuildLog>, };

export type ReplayOutcome = {
/**
 * Counts the replays.
 */
number: number, calls: number, reads: number,
/**
 * Why it did not get to its last call.
 */
stopped: string | null, remarks: Array<string>, difference_count: number,
/**
 * The first few, with their calls.
 */
differences: Array<[number, string]>,
/**
 * Of the object that was asked for.
 */
layout: Layout | null, };

/**
 * All text in it is safe to print.
 */
export type Report = { program: string,
/**
 * Quoted for a shell.
 */
command: string, pid: number, calls: number, threads: number, duration_ns: number,
/**
 * Those that the program made queues on, or else all that it saw, with their drivers.
 */
devices: Array<string>, ending: string | null,
/**
 * What the trace has dropped at its size limit.
 */
dropped: string | null,
/**
 * Why the trace is not the whole story.
 */
incomplete: string | null,
/**
 * With `--sanitize`.
 */
kernel_checks: KernelChecks | null, suppressed: number, };

export type Role = "before" | "uploaded" | "after" | "read_back";

export type Row = { seq: number, thread: number, function: string,
/**
 * The whole call, with its result.
 */
text: string, start: number, end: number | null, failed: boolean, repeat: number, by_cltap: boolean,
/**
 * The program's count after a retain or a release.
 */
references: number | null, };

export type Severity = "note" | "warning" | "error";

export type Span = { seq: number, start: number, end: number, function: string, kernel: string | null,
/**
 * The call whose command this one waits for, or 0.
 */
after: number,
/**
 * How many it stands for; the other fields are the first one's.
 */
count: number, state: SpanState, };

/**
 * A merged span has the greatest of its parts'.
 */
export type SpanState = "done" | "waiting" | "unfinished" | "behind" | "failed" | "stalled";

export type Spans = { lanes: Array<[Lane, Array<Span>]>, lanes_left_out: number, };

/**
 * From the first call to the first launch, or to the end where there is none.
 */
export type Startup = { total_ns: number,
/**
 * Finding platforms, devices and extension functions.
 */
discovery_ns: number,
/**
 * Making contexts and queues.
 */
context_ns: number,
/**
 * Making and building programs, and making kernels.
 */
build_ns: number,
/**
 * Other calls, and the program's own work.
 */
other_ns: number,
/**
 * Builds after the first launch, which are not in the total.
 */
later_build_ns: number, };

export type State = {
/**
 * How many live objects each kind has, and the newest of all.
 */
counts: Array<[string, number]>, objects: Array<Entry>,
/**
 * With the calls that made them so.
 */
mapped: Array<[Name, number]>, acquired: Array<[Name, number]>, pending_count: number,
/**
 * The oldest.
 */
pending: Array<Pending>, kernel: Kernel | null, };

/**
 * Times and counts are sums over the processes. Lists have the most costly item first.
 */
export type Stats = {
/**
 * Whether any command has device times.
 */
profiled: boolean, calls: number,
/**
 * Earlier calls, dropped at the size limit. No other figure has them, nor their start-up.
 */
dropped_calls: number,
/**
 * From the first call of any process to the last.
 */
duration_ns: number,
/**
 * The processes' own durations together, which shares of time refer to.
 */
process_ns: number,
/**
 * While some thread was in a call.
 */
in_calls_ns: number,
/**
 * While some thread was in a call that waits for the device.
 */
blocked_ns: number,
/**
 * While some thread asked for an event's status over and over.
 */
polling_ns: number,
/**
 * The highest of any one process.
 */
peak_device_bytes: number, startup: Startup, interop: Interop, functions: Array<FunctionStats>, kernels: Array<KernelStats>, transfers: Array<TransferStats>, devices: Array<DeviceStats>, processes: Array<ProcessStats>, };

export type Status = { file: string, program: string,
/**
 * The first call and the last.
 */
range: [number, number] | null,
/**
 * Calls are named by position; this gives their numbers. See `Numbering::table`.
 */
numbering: [number, Array<[number, number, number]>], duration: number,
/**
 * From 0 to 1 while the trace is being read.
 */
progress: number | null, live: boolean, checking: boolean, error: string | null, revision: number, findings_revision: number,
/**
 * The last call that never returned.
 */
unfinished: number | null, ended_badly: boolean, report: Report | null, capture: boolean, overflowed: boolean, threads: Array<[number, string]>, kernels: Array<string>,
/**
 * The highest number that each kind of object has.
 */
kinds: Array<[string, number]>, };

export type Survey = {
/**
 * The least and the greatest finite value among the channels shown.
 */
range: [number, number] | null,
/**
 * Of pixels, against another picture.
 */
differing: number, missing: number, total: number, first: [number, number, number] | null, };

export type TransferStats = { direction: Direction, count: number, bytes: number,
/**
 * Those that have device times; without `--profile`, blocking calls with nothing to wait for.
 */
timed_count: number, timed_bytes: number, timed_ns: number, bytes_per_second: number | null, };

export type Unchecked = { kernel: string, launches: number,
/**
 * Other checks did run.
 */
is_partial: boolean, why: string, };

/**
 * Whether the driver read or wrote with its pitches.
 */
export type Way = "read" | "written";

export type WorkSize = { global: Array<number>,
/**
 * Empty where the driver chooses.
 */
local: Array<number>, launches: number,
/**
 * Such as `1920x1080 / 16x8`.
 */
text: string, };

export type Workaround = { name: string, summary: string, };
