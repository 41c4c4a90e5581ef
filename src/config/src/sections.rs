//! The sections of `cltap.toml` that give workarounds their values. Each has its workaround's name.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cltap_api::names::{Constant, Info};
use cltap_api::{Group, Scalar};

use crate::item::{Fields, Item, Result};
use crate::known;

pub const NAMES: &[&str] = &[
    "build-options",
    "device-filter",
    "local-size",
    "override-info",
    "pad-buffers",
    "replace-source",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sections {
    pub build_options: Vec<BuildOptions>,
    pub device_filter: DeviceFilter,
    pub local_size: Vec<LocalSize>,
    pub override_info: Vec<OverrideInfo>,
    /// The bytes that `pad-buffers` adds.
    pub padding: Option<u64>,
    pub replace_source: Vec<ReplaceSource>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BuildOptions {
    /// Only for programs whose source has this text.
    pub contains: Option<String>,
    pub add: String,
    pub remove: Vec<String>,
}

/// Each entry is a device type, or part of a device's, vendor's or platform's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceFilter {
    pub only: Vec<String>,
    pub hide: Vec<String>,
    pub first: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LocalSize {
    /// A name, with `*` and `?` as wildcards.
    pub kernel: String,
    /// Empty leaves the choice to the driver.
    pub size: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OverrideInfo {
    /// As in [`DeviceFilter`].
    pub device: Option<String>,
    /// Queries, and their answers as a driver would write them.
    pub answers: Vec<(u32, Vec<u8>)>,
    pub add_extensions: Vec<String>,
    pub remove_extensions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReplaceSource {
    pub contains: String,
    pub replacement: Replacement,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Replacement {
    /// Of the whole source.
    File(PathBuf),
    /// Of each occurrence of the text.
    Text(String),
}

impl Sections {
    /// Whether the workaround needs values, and has none.
    pub fn lacks(&self, fix: &str) -> bool {
        match fix {
            "build-options" => self.build_options.is_empty(),
            "device-filter" => self.device_filter == DeviceFilter::default(),
            "local-size" => self.local_size.is_empty(),
            "override-info" => self.override_info.is_empty(),
            "replace-source" => self.replace_source.is_empty(),
            _ => false,
        }
    }

    /// Takes in one of [`NAMES`]. Paths start from `folder`.
    pub(crate) fn read(&mut self, name: &str, section: Item<'_>, folder: &Path) -> Result<()> {
        match name {
            "build-options" => {
                self.build_options =
                    section.entries(&["contains", "add", "remove"], build_options)?
            }
            "device-filter" => {
                let fields = section.fields(["only", "hide", "first"].into_iter())?;
                self.device_filter = DeviceFilter {
                    only: fields.patterns("only")?,
                    hide: fields.patterns("hide")?,
                    first: fields.patterns("first")?,
                };
                if self.lacks(name) {
                    return Err(fields.fault("the section needs \"only\", \"hide\" or \"first\""));
                }
            }
            "local-size" => self.local_size = section.entries(&["kernel", "size"], local_size)?,
            "override-info" => {
                let mut keys = vec!["device", "add-extensions", "remove-extensions"];
                keys.extend(queries().map(|query| query.name));
                self.override_info = section.entries(&keys, override_info)?;
            }
            "pad-buffers" => {
                let bytes = section.fields(["bytes"].into_iter())?.require("bytes")?;
                let size = bytes.as_flag()?.parse::<ByteSize>();
                let size = size.map_err(|_| bytes.fault("expected a size such as \"1MiB\""))?;
                self.padding = Some(size.0);
            }
            _ => {
                let read = |fields| replace_source(fields, folder);
                self.replace_source = section.entries(&["contains", "file", "with"], read)?;
            }
        }
        Ok(())
    }
}

fn build_options(fields: Fields<'_>) -> Result<BuildOptions> {
    let (add, remove) = (fields.texts("add")?.join(" "), fields.patterns("remove")?);
    if add.is_empty() && remove.is_empty() {
        return Err(fields.fault("an entry needs \"add\" or \"remove\""));
    }
    Ok(BuildOptions { contains: fields.pattern("contains")?, add, remove })
}

fn local_size(fields: Fields<'_>) -> Result<LocalSize> {
    let (kernel, size) = (fields.pattern("kernel")?.unwrap_or("*".into()), fields.require("size")?);
    if size.as_str() == Some("auto") {
        return Ok(LocalSize { kernel, size: Vec::new() });
    }
    let axis = |item: Item<'_>| usize::try_from(item.number().ok()?).ok().filter(|&n| n > 0);
    let axes: Option<Vec<_>> = size.list().into_iter().map(axis).collect();
    let axes = axes.filter(|axes| (1..=3).contains(&axes.len()));
    let wanted = "expected \"auto\", or one to three positive numbers such as [8, 8]";
    Ok(LocalSize { kernel, size: axes.ok_or_else(|| size.fault(wanted))? })
}

fn replace_source(fields: Fields<'_>, folder: &Path) -> Result<ReplaceSource> {
    let contains = fields.require("contains")?.pattern()?;
    let replacement = match (fields.get("file").map(Item::path).transpose()?, fields.text("with")?)
    {
        (Some(file), None) => Replacement::File(folder.join(file)),
        (None, Some(text)) => Replacement::Text(text),
        _ => return Err(fields.fault("an entry needs either \"file\" or \"with\"")),
    };
    Ok(ReplaceSource { contains, replacement })
}

/// What platforms, devices and kernels can be asked for, where the answer is plain data.
fn queries() -> impl Iterator<Item = &'static Constant> {
    Group::from_name("token").constants().iter().filter(|constant| {
        let is_plain = match constant.info {
            Some(Info::One(scalar) | Info::Many(scalar)) => !scalar.is_address(),
            info => info == Some(Info::Text),
        };
        let is_work_group_query = (0x11B0..0x11C0).contains(&constant.value);
        let prefixes = ["CL_PLATFORM_", "CL_DEVICE_", "CL_DRIVER_"];
        is_plain && (is_work_group_query || prefixes.iter().any(|p| constant.name.starts_with(p)))
    })
}

fn override_info(fields: Fields<'_>) -> Result<OverrideInfo> {
    let mut answers = Vec::new();
    for &(key, item) in fields.all() {
        let Some(query) = queries().find(|query| query.name == key) else { continue };
        let answer = match query.info {
            Some(Info::One(scalar)) => encode(item, scalar)?,
            Some(Info::Many(scalar)) => {
                let items = item.list().into_iter().map(|item| encode(item, scalar));
                items.collect::<Result<Vec<_>>>()?.concat()
            }
            _ => (item.text()? + "\0").into_bytes(),
        };
        answers.push((query.value as u32, answer));
    }
    Ok(OverrideInfo {
        device: fields.pattern("device")?,
        answers,
        add_extensions: fields.texts("add-extensions")?,
        remove_extensions: fields.texts("remove-extensions")?,
    })
}

/// A number, or where the type has them, constants' names with `|` between.
fn encode(item: Item<'_>, scalar: Scalar) -> Result<Vec<u8>> {
    let group = match scalar {
        Scalar::Enum(group) | Scalar::Flags(group) => Some(group),
        Scalar::Token => Some(Group::from_name("token")),
        _ => None,
    };
    let value = match (group, item.as_str()) {
        _ if scalar == Scalar::Bool => item.switch()?.into(),
        (Some(group), Some(names)) => names.split('|').try_fold(0, |all, name| {
            let constants = group.constants().iter();
            let name = known("constant", name.trim(), constants.clone().map(|c| c.name));
            let name = name.map_err(|unknown| item.fault(unknown))?;
            Ok(constants.filter(|c| c.name == name).fold(all, |all, c| all | c.value as u64))
        })?,
        _ => item.number()?,
    };
    if scalar.width(size_of::<usize>()) == 8 {
        return Ok(value.to_ne_bytes().into());
    }
    let narrow = u32::try_from(value).map_err(|_| item.fault("the number is too large"))?;
    Ok(narrow.to_ne_bytes().into())
}
