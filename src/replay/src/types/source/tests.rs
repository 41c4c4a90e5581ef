use super::*;

fn read(unit: &Unit) -> Option<Vec<Argument>> {
    let fuel = Fuel(Cell::new(600_000));
    Reading::of(unit, &fuel)?.arguments("k", &fuel)
}

/// Such as `f32:rw`, with `?` for no type.
fn words(unit: &Unit) -> String {
    let word = |Argument { number, may_read, may_write }| {
        let number =
            number.map_or("?".into(), |n: Number| format!("{}{}", n.kind.letter(), 8 * n.bytes));
        format!("{number}:{}{}", if may_read { "r" } else { "" }, if may_write { "w" } else { "" })
    };
    read(unit).map_or("none".into(), |all| all.into_iter().map(word).collect::<Vec<_>>().join(" "))
}

fn check(options: &str, source: &str, expected: &str) {
    let unit = Unit { source: source.into(), options: options.into(), ..Unit::default() };
    assert_eq!(words(&unit), expected, "{options}: {source}");
}

/// Of a kernel with one argument, `p`.
fn check_body(declaration: &str, body: &str, expected: &str) {
    check("", &format!("kernel void k({declaration}) {{ int i = 0; {body} }}"), expected);
}

const BY_PRECISION: &str = r"
#ifndef PRECISION
  #define PRECISION 32 // a default
#endif
#if PRECISION == 16
  typedef half real;
#elif PRECISION == 32 /* or
  */ || defined(SINGLE)
  typedef float real;
#else
  typedef struct { double x, y; } real;
#endif
#define JOIN(a, b) a ## b
#define VECTOR(n) JOIN(int, n)
#define ARGUMENTS(...) const __global real* restrict x, \
    __VA_ARGS__
__kernel __attribute__((reqd_work_group_size(8, 1, 1)))
void k(ARGUMENTS(global real y[], global VECTOR(WIDTH) *z)) { y[0] = x[0]; z[1].x++; }";

#[test]
fn macros_typedefs_and_options_decide_a_type() {
    check("-DWIDTH=4", BY_PRECISION, "f32:r f32:w i32:rw");
    check("-D WIDTH=16 -D PRECISION=0x10", BY_PRECISION, "f16:r f16:w i32:rw");
    check("-DWIDTH= -DPRECISION=6464", BY_PRECISION, "f64:r f64:w i32:rw");
    check("-DWIDTH=2 -DPRECISION=1 -DSINGLE", BY_PRECISION, "f32:r f32:w i32:rw");
    check("-DWIDTH=5", BY_PRECISION, "f32:r f32:w ?:rw");
    check("-Dfloat=double", "kernel void k(global float *p) { *p = 1; }", "f64:w");
}

#[test]
fn what_the_driver_decides_is_unknown() {
    let kernel = "kernel void k(global T *p, global uint *q) { p[0] = q[0]; }";
    for condition in
        ["defined(cl_khr_fp64)", "__OPENCL_VERSION__ >= 200", "defined __A || B", "'a'"]
    {
        let either = format!("#if {condition}\n#define T double\n#else\n#define T float\n#endif\n");
        check("", &(either + kernel), "?:w u32:r");
    }
    let one_way = "#ifdef cl_khr_fp64\n#define T double\n#else\n#error it's needed\n#endif\n";
    check("", &format!("{one_way}{kernel}"), "f64:w u32:r");
    let middle =
        "#if __A\n#define T int\n#elif __B\n#define T long\n#else\n#define T int\n#endif\n";
    check("", &format!("{middle}{kernel}"), "?:w u32:r");
    check("-DT=int", &format!("#include <missing.h>\n{kernel}"), "none");
}

#[test]
fn headers_are_found_as_a_compiler_finds_them() {
    let files =
        [("inc/a/one.h", "#pragma once\n#include \"../two.h\""), ("inc/two.h", "typedef short T;")];
    let unit = Unit {
        source: "#include <a/one.h>\n#include \"a/one.h\"\nkernel void k(global T *p) { *p = 1; }"
            .into(),
        folders: vec!["inc".into()],
        files: files.into_iter().map(|(path, text)| (path.into(), text.into())).collect(),
        ..Unit::default()
    };
    assert_eq!(words(&unit), "i16:w");
}

#[test]
fn a_pointer_counts_as_what_it_is_used_as() {
    for (body, expected) in [
        ("p[i] = 1;", "u8:w"),
        ("p += 4; *(global float *)(p + mad24(i, 4, 0)) = 1;", "f32:w"),
        ("if (i) *((global float4 *)&p[i]) *= 2;", "f32:rw"),
        (
            "global uchar *row = i * 8 + p; vstore3(add_sat(a, b), 0, (global short *)(row + 2));",
            "i16:w",
        ),
        ("global float *f; f = (global float *)((global char *)p + i); f++; i = f[0];", "f32:r"),
        ("for (; i < 4; i++, p += 4) if (p != 0) i = ((global const double *)p)[i];", "f64:r"),
        ("((global int *)p)[0] = ((global int *)p)[i] & 7;", "?:rw"),
        ("vstore_half(1.0f, i, (global half *)p);", "f16:w"),
        ("*(global float *)p = 1; *(global int *)(p + 4) = 2;", "?:w"),
        ("*(global float *)p = p[9];", "?:rw"),
        ("global uchar *all[1] = {p}; *(global float *)all[0] = 1;", "?:rw"),
        ("*(global float *)(i ? p : 0) = 1;", "?:rw"),
        ("*(global float *)(ulong)p = 1;", "?:rw"),
        ("elsewhere(p);", "?:rw"),
        ("s.p = 1;", "?:"),
    ] {
        check_body("global uchar *p", body, expected);
    }
    check_body("global float *p", "atomic_xchg((volatile global uint *)p, 0); *p = 1;", "?:rw");
    check_body("global unsigned short int *p", "atomic_inc(&p[i]);", "u16:rw");
    check_body("global void *p", "global double *d = p; d[0] = 1;", "f64:w");
    let helper = "void put(int n, global char *to) { ((global long *)to)[n] = convert_long(n); }";
    check(
        "",
        &format!("{helper} kernel void k(global char *p) {{ put(f(1, 2), p + 8); }}"),
        "i64:w",
    );
}

#[test]
fn a_pointer_that_is_lost_has_no_type() {
    for body in [
        "atomic_xchg((global int *)&(p[i]), 1);",
        "global int *b = (global int *)(i ? p : p + 1); b[i] = 1;",
        "global float *all[1] = {p}; *(global int *)all[0] = 1;",
        "s.to = p; *(global int *)s.to = 1;",
        "*(global int *)(p += 1) = 1;",
        "global float *a, *b; b = a = p; *(global int *)b = 1;",
        "((global int *)p->array)[0] = 1;",
        "elsewhere(p);",
    ] {
        check_body("global float *p", &format!("p[0] = 1; {body}"), "?:rw");
    }
    check_body("global float *p", "for (p += 1; i; ) sincos(1.0f, &p->x);", "f32:w");
}

#[test]
fn a_variable_is_followed_once_however_often_it_is_assigned_and_declared() {
    let body = "global int *q = p;".repeat(500) + &"global int *q;".repeat(500) + "*q = 1;";
    check_body("global int *p", &body, "i32:w");
}

#[test]
fn a_struct_has_a_type_only_if_all_its_fields_have_it() {
    for (definition, expected) in [
        ("typedef union { struct { float x, y; }; float2 both[1]; } T;", "f32:w"),
        ("struct s { int a; int b; }; typedef struct s T;", "i32:w"),
        ("typedef struct { float x; int id; } T;", "?:w"),
        ("typedef struct { float x, *y; } T;", "?:w"),
        ("typedef struct { uint x : 4; } T;", "?:w"),
        ("typedef enum { A, B } T;", "?:w"),
    ] {
        check("", &format!("{definition} kernel void k(global T *p) {{ p->x = 1; }}"), expected);
    }
}

#[test]
fn a_driver_is_not_believed_about_bytes() {
    let told = |text| Argument::as_told(text);
    assert_eq!(
        told("const float4*"),
        Argument { number: "f32".parse().ok(), may_read: true, may_write: false }
    );
    assert_eq!(["uchar*", "real*", "float", ""].map(told), [Argument::UNKNOWN; 4]);
}

#[test]
fn any_text_is_read_within_its_fuel() {
    let doubling: String = (0..60).map(|n| format!("#define A{n} A{0} A{0}\n", n + 1)).collect();
    let nested = format!("#define F(x) x\n{}", "F(".repeat(9000) + &")".repeat(9000));
    let deep = format!("#if {}\n#endif", "(!".repeat(9000));
    for source in
        [doubling + "A0", nested, deep, "typedef struct {".repeat(9000) + &"} a;".repeat(9000)]
    {
        check("", &source, "none");
    }
    let mut random = fastrand::Rng::with_seed(5);
    let source =
        format!("{BY_PRECISION} void f(global char *p) {{ f(&p[1] + 1); *(int *)p = 'é'; }}");
    let pieces: Vec<_> = source.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for _ in 0..1500 {
        let mut pieces = pieces.clone();
        for _ in 0..random.usize(1..4) {
            let [from, to] = [(); 2].map(|()| random.usize(..pieces.len()));
            pieces[to] = if random.bool() { pieces[from] } else { "" };
        }
        let unit = Unit { source: pieces.concat().into(), ..Unit::default() };
        let fuel = Fuel::default();
        for name in ["k", "f"] {
            let arguments = Reading::of(&unit, &fuel).and_then(|read| read.arguments(name, &fuel));
            assert!(arguments.is_none_or(|all| all.len() < 10), "{}", unit.source);
        }
    }
}
