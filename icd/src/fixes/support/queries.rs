//! Asking and answering `clGet*Info` queries, and naming devices as `cltap.toml` does.

use cltap_api::cl::*;
use cltap_api::id;

use crate::driver::{self, Alive};
use crate::hook::Call;

/// Gives the program this answer to its query.
pub fn answer_query(call: &mut Call<'_>, answer: &[u8]) {
    let [room, value, size] =
        ["param_value_size", "param_value", "param_value_size_ret"].map(|name| call.get(name));
    // SAFETY: the outputs are the program's own.
    let status = unsafe { driver::answer_query(answer, room as _, value as _, size as _) };
    call.answer(if status == CL_SUCCESS { Ok(0) } else { Err(status) });
}

/// Changes the answer of a forwarded query for `name`, which is a `T`.
pub fn amend<T: driver::Plain>(call: &Call<'_>, name: u32, change: impl FnOnce(T) -> T) {
    let value = call.get("param_value") as *mut T;
    if call.get("param_name") == u64::from(name) && call.succeeded() && !value.is_null() {
        // SAFETY: the driver has just written it.
        unsafe { value.write_unaligned(change(value.read_unaligned())) };
    }
}

/// The whole answer that the hooks below would give to this query, whatever room the program has.
pub fn full_answer(call: &mut Call<'_>) -> Option<Vec<u8>> {
    let (asked, mut size) = (call.args, 0_usize);
    call.set("param_value_size_ret", (&raw mut size) as u64);
    let mut ask = |room: &mut [u8]| {
        call.set("param_value_size", room.len() as u64);
        call.set("param_value", if room.is_empty() { 0 } else { room.as_mut_ptr() as u64 });
        call.forward();
        call.succeeded()
    };
    let answer = ask(&mut []).then(|| vec![0; size]);
    let answer = answer.and_then(|mut answer| ask(&mut answer).then_some(answer));
    call.args = asked;
    answer
}

pub fn devices_of(platform: Alive) -> Vec<Alive> {
    devices_of_type(platform, CL_DEVICE_TYPE_ALL)
}

pub fn devices_of_type(platform: Alive, device_type: u64) -> Vec<Alive> {
    let (mut devices, mut count) = ([0_usize; 256], 0_u32);
    let (room, list) = (devices.len() as u64, devices.as_mut_ptr() as u64);
    let args = [platform.handle(), device_type, room, list, (&raw mut count) as u64];
    // SAFETY: the platform is alive, the outputs are ours, and root devices live for good.
    unsafe {
        driver::call(id::clGetDeviceIDs, &args);
        devices.iter().take(count as usize).map(|&device| Alive::new(device as u64)).collect()
    }
}

/// Whether `pattern` is the device's type, or part of its name, its vendor's or its platform's.
pub fn device_matches(device: Alive, pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let ask = |name| device.ask(id::clGetDeviceInfo, name);
    let device_type = match pattern.as_str() {
        "cpu" => CL_DEVICE_TYPE_CPU,
        "gpu" => CL_DEVICE_TYPE_GPU,
        "accelerator" => CL_DEVICE_TYPE_ACCELERATOR,
        _ => {
            let platform = device.platform_of_device();
            let platform =
                platform.and_then(|p| p.ask(id::clGetPlatformInfo, CL_PLATFORM_NAME).text());
            let names = [ask(CL_DEVICE_NAME).text(), ask(CL_DEVICE_VENDOR).text(), platform];
            return names.iter().flatten().any(|name| name.to_lowercase().contains(&pattern));
        }
    };
    ask(CL_DEVICE_TYPE).value::<u64>().is_some_and(|found| found & device_type != 0)
}
