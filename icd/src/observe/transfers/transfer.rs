//! What a live call moves between host memory and a memory object.

use cltap_api::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_api::{Extent, Role, Use, arg};
use cltap_core::call::Call;
use cltap_core::state::{extent, host_bytes, initial_bytes, mapped_bytes, objects};

use super::Host;
use super::fit::{Layout, Sample};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub mem: u64,
    /// The first byte in host memory.
    pub address: u64,
    pub layout: Layout,
    /// What it does to the memory object.
    pub usage: Use,
}

impl Transfer {
    /// What a call writes or reads, or once it has succeeded, creates or maps.
    pub fn of(call: &Call<'_>) -> Option<Transfer> {
        let Some(region) = call.function().mem_regions().next() else {
            return Transfer::creation(call);
        };
        let mem = call.at(region.base);
        let device = extent(call, region)?;
        let host = if call.role() == Role::Map {
            mapped_bytes(call)?
        } else {
            host_bytes(call, if region.usage == Use::Reads { Use::Writes } else { Use::Reads })?
        };
        Some(Transfer::new(mem, host, device, region.usage))
    }

    fn creation(call: &Call<'_>) -> Option<Transfer> {
        let is_from_host = call.get(arg::flags) & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        let mem = call.made().filter(|_| is_from_host)?.handle();
        let host = initial_bytes(call)?;
        let device = objects::image(mem).map_or(Some(host.at(0)), |image| image.whole())?;
        Some(Transfer::new(mem, host, device, Use::Writes))
    }

    fn new(mem: u64, host: Extent, device: Extent, usage: Use) -> Transfer {
        Transfer { mem, address: host.offset, layout: Layout { host: host.at(0), device }, usage }
    }

    pub fn has_rows(&self) -> bool {
        self.layout.host.rows > 1 || self.layout.host.slices > 1
    }

    /// The addresses of its host memory.
    pub fn in_host(&self) -> Extent {
        self.layout.host.at(self.address)
    }

    /// Reads snippets of one length, from offsets in its host memory.
    pub fn reader(self, host: Host<'_>) -> impl FnOnce(&[u64], usize, &mut [u8]) -> bool {
        move |offsets, length, into| {
            let snippets =
                offsets.iter().map(|offset| (self.address.wrapping_add(*offset), length));
            host.read(&self.in_host(), snippets, into)
        }
    }

    /// Takes this many snippets from the first `bytes` of its host memory.
    pub fn sample(&self, host: Host<'_>, snippets: u64, bytes: u64) -> Option<Sample> {
        Sample::take(self.layout, snippets, bytes, self.reader(host))
    }
}
