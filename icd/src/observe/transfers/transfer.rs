//! What a live call moves between host memory and a memory object.

use cltap_api::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_api::{Extent, Function, Role, Use};

use super::fit::Layout;
use crate::fixes::support::{asked_image, host_region, makes_mem, mapped_pitches, mem_regions};
use crate::hook::Call;

#[derive(Clone, Copy)]
pub struct Transfer {
    pub mem: u64,
    /// The first byte in host memory.
    pub address: u64,
    pub layout: Layout,
    /// What it does to the memory object.
    pub usage: Use,
}

pub fn creates_from_host(function: &Function) -> bool {
    makes_mem(function) && function.param("host_ptr").is_some()
}

/// The addresses that the call reads or writes through a pointer.
pub fn host_bytes(call: &Call<'_>, usage: Use) -> Option<Extent> {
    let region = host_region(call.function, usage)?;
    Some(region.extent(call)?.moved_by(call.args[region.base]))
}

impl Transfer {
    /// What a call writes or reads, or once it has succeeded, creates or maps.
    pub fn of(call: &Call<'_>) -> Option<Transfer> {
        let Some(region) = mem_regions(call.function).next() else {
            return Transfer::creation(call);
        };
        let (mem, device) = (call.args[region.base], region.extent(call)?);
        let host = if call.function.role == Role::Map {
            let pitches = mapped_pitches(call).unwrap_or_default();
            let image = call.thread.process.images.get(mem);
            image.map_or(device, |image| image.in_host_memory(device, pitches)).at(call.returned)
        } else {
            host_bytes(call, if region.usage == Use::Reads { Use::Writes } else { Use::Reads })?
        };
        Some(Transfer::new(mem, host, device, region.usage))
    }

    fn creation(call: &Call<'_>) -> Option<Transfer> {
        if call.function.errcode.is_none()
            || call.get("flags") & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) == 0
        {
            return None;
        }
        let (host, device) = match call.thread.process.images.get(call.returned) {
            Some(image) => {
                let (_, pitches) = asked_image(call)?;
                (image.in_host_memory(image.whole()?, pitches), image.whole()?)
            }
            None => (Extent::linear(0, call.get("size")), Extent::linear(0, call.get("size"))),
        };
        Some(Transfer::new(call.returned, host.at(call.get("host_ptr")), device, Use::Writes))
    }

    fn new(mem: u64, host: Extent, device: Extent, usage: Use) -> Transfer {
        Transfer { mem, address: host.offset, layout: Layout { host: host.at(0), device }, usage }
    }

    pub fn has_rows(&self) -> bool {
        self.layout.host.rows > 1 || self.layout.host.slices > 1
    }
}
