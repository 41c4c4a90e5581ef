//! The creation of buffers, sub-buffers and SVM, and the flags of any memory object.

use super::Ground;
use super::prelude::*;

const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const NEEDS_HOST_PTR: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const PLACEMENT: u64 = NEEDS_HOST_PTR | CL_MEM_ALLOC_HOST_PTR;
pub const CORE_FLAGS: u64 = KERNEL_ACCESS | HOST_ACCESS | PLACEMENT;

pub const OF_FLAGS: Conditions = Conditions {
    applies_to: |function| {
        let allocates = function.makes(Kind::Mem) || function.name == "clSVMAlloc";
        allocates && function.param("flags").is_some()
    },
    checks: &[flags_agree, host_pointer, within_parents_flags, allowed_surface],
};

pub const OF_BUFFERS: Conditions = Conditions {
    applies_to: |function| {
        function.name.starts_with("clCreateBuffer") || function.role == Role::Allocate
    },
    checks: &[size, alignment],
};

pub const OF_SUB_BUFFERS: Conditions = Conditions {
    applies_to: |function| function.name == "clCreateSubBuffer",
    checks: &[parent, region, origin],
};

fn flags_agree(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let flags = refused.number("flags")?;
    for one_of in [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ] {
        if (flags & one_of).count_ones() > 1 {
            let text = format!(
                "flags has {}, which exclude each other",
                flag_names("mem", flags & one_of)
            );
            audit.rule(CL_INVALID_VALUE, text);
        }
    }
    let is_svm = refused.call.function.role == Role::Allocate;
    let for_svm = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    if is_svm && flags & (HOST_ACCESS | PLACEMENT) != 0 {
        let text = format!(
            "flags has {}, which SVM cannot have",
            flag_names("mem", flags & !KERNEL_ACCESS & !for_svm)
        );
        audit.rule(CL_INVALID_VALUE, text);
    } else if is_svm && flags & for_svm == CL_MEM_SVM_ATOMICS {
        audit.rule(CL_INVALID_VALUE, "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER");
    } else if !is_svm && flags & !CORE_FLAGS != 0 {
        let text =
            format!("the driver does not take {} here", flag_names("mem", flags & !CORE_FLAGS));
        audit.suspect(Ground::Limit, CL_INVALID_VALUE, text);
    }
    Some(())
}

fn host_pointer(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(pointer) = refused.number("host_ptr") else { return Some(()) };
    let needing = refused.number("flags")? & NEEDS_HOST_PTR;
    if pointer == 0 && needing != 0 {
        let text = format!("host_ptr is null, though flags has {}", flag_names("mem", needing));
        audit.rule(CL_INVALID_HOST_PTR, text);
    } else if pointer != 0 && needing == 0 {
        let text = "host_ptr is given, though flags has neither CL_MEM_USE_HOST_PTR nor CL_MEM_COPY_HOST_PTR";
        audit.rule(CL_INVALID_HOST_PTR, text);
    }
    // A buffer cannot be larger than the SVM that it lies in, and a driver may be unable to pin memory.
    let is_svm = refused.view.model.objects.find(Kind::Svm, pointer).is_some();
    (!is_svm && needing & CL_MEM_USE_HOST_PTR == 0).then_some(())
}

/// A sub-buffer, or an image of another object, may only narrow what that allows.
fn within_parents_flags(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some((id, parent)) = refused.mem("buffer").or_else(|| refused.mem("image_desc")) else {
        return Some(());
    };
    let flags = refused.number("flags")?;
    if flags & PLACEMENT != 0 {
        let names = flag_names("mem", flags & PLACEMENT);
        audit.rule(CL_INVALID_VALUE, format!("flags has {names}, but its memory is that of {id}"));
    }
    for (has, forbids) in [
        (CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY),
        (CL_MEM_READ_ONLY, CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY),
        (CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY),
        (CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY),
        (CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY),
    ] {
        if parent.flags & has != 0 && flags & forbids != 0 {
            let [has, asked] = [has, flags & forbids].map(|flags| flag_names("mem", flags));
            audit
                .rule(CL_INVALID_VALUE, format!("flags has {asked}, and {id} was made with {has}"));
        }
    }
    Some(())
}

fn allowed_surface(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let surface = refused.view.model.program.surface_in(refused.call.seq);
    if let Some(surface) = surface.filter(|surface| surface.is_forbidden) {
        // Each extension has an error of its own for it.
        audit.rule(refused.call.status, surface.to_string());
    }
    Some(())
}

fn size(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let size = refused.number("size")?;
    if size == 0 {
        audit.rule(CL_INVALID_BUFFER_SIZE, "size is 0, and must be at least 1");
    }
    let (most, device) = refused.highest(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
    if size > most {
        let reason = audit.limit(
            CL_INVALID_BUFFER_SIZE,
            format!(
                "size is {}, and {device}'s limit for one allocation is {} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)",
                bytes(size),
                bytes(most)
            ),
        );
        if (size as i64) < 0 {
            reason.remark(format!(
                "as a signed number it is {}: a product may have overflowed",
                size as i64
            ));
        }
    }
    Some(())
}

fn alignment(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let alignment = refused.number("alignment").unwrap_or(0);
    if alignment.count_ones() > 1 {
        audit.rule(CL_INVALID_VALUE, format!("alignment is {alignment}, which is no power of two"));
    }
    Some(())
}

fn parent(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (object, (id, mem)) = (refused.object("buffer")?, refused.mem("buffer")?);
    if mem.image.is_some() {
        audit.rule(CL_INVALID_MEM_OBJECT, format!("{id} is an image, and not a buffer"));
    } else if let Some(whole) = object.parent {
        let text = format!(
            "{id} is itself a sub-buffer; make the new one of {whole}, {} further in",
            bytes(mem.offset)
        );
        audit.rule(CL_INVALID_MEM_OBJECT, text);
    }
    Some(())
}

fn asked_region(refused: &Refused<'_>) -> Option<[u64; 2]> {
    refused.arg("buffer_create_info").item(0).numbers()
}

fn region(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let sort = refused.number("buffer_create_type")?;
    if sort != u64::from(CL_BUFFER_CREATE_TYPE_REGION) {
        let text = format!(
            "buffer_create_type is {}, and must be CL_BUFFER_CREATE_TYPE_REGION",
            token_name(sort)
        );
        audit.rule(CL_INVALID_VALUE, text);
    }
    let [origin, size] = asked_region(refused)?;
    if size == 0 {
        audit.rule(CL_INVALID_BUFFER_SIZE, "the region's size is 0, and must be at least 1");
    }
    let (id, parent) = refused.mem("buffer")?;
    if origin.saturating_add(size) > parent.size? {
        let whole = bytes(parent.size?);
        let text = format!(
            "origin {origin} and size {size} reach past the end of {id}, which has {whole}"
        );
        audit.rule(CL_INVALID_VALUE, text);
    }
    Some(())
}

fn origin(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let [origin, _] = asked_region(refused)?;
    // One device that it suits is enough.
    let device = refused.devices().into_iter().min_by_key(|device| device.alignment())?;
    let alignment = device.alignment()?;
    if !origin.is_multiple_of(alignment) {
        let next = origin.checked_next_multiple_of(alignment)?;
        audit.limit(
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            format!("the origin, {origin}, is not a multiple of {device}'s alignment, {alignment} bytes; the next is {next}"),
        ).remark("CL_DEVICE_MEM_BASE_ADDR_ALIGN gives that alignment in bits");
    }
    Some(())
}
