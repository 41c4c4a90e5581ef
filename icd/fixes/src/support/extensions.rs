//! Edits the lists of extensions that platforms and devices give.

use cltap_api::cl::*;

/// A `cl_name_version` is a version of four bytes and then a name of this many.
const NAME_SIZE: usize = 64;
const VERSION_1_0: [u8; 4] = (1_u32 << 22).to_ne_bytes();

/// The two forms in which a query gives a list.
#[derive(Clone, Copy, PartialEq)]
pub enum ListForm {
    /// A string with blanks between the names.
    Names,
    /// An array of `cl_name_version`.
    WithVersions,
}

impl ListForm {
    /// `None` for a query that does not ask for extensions.
    pub fn of_query(query: u32) -> Option<ListForm> {
        match query {
            CL_PLATFORM_EXTENSIONS | CL_DEVICE_EXTENSIONS => Some(ListForm::Names),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION | CL_DEVICE_EXTENSIONS_WITH_VERSION => {
                Some(ListForm::WithVersions)
            }
            _ => None,
        }
    }

    /// `list` without the names in `remove`, and then with those in `add` that it lacks.
    pub fn edit(self, list: &[u8], remove: &[impl AsRef<str>], add: &[impl AsRef<str>]) -> Vec<u8> {
        let mut extensions = self.parse(list);
        for name in remove {
            extensions.retain(|extension| extension.name != name.as_ref().as_bytes());
        }
        for name in add {
            let name = name.as_ref().as_bytes();
            if extensions.iter().all(|extension| extension.name != name) {
                extensions.push(Extension { version: &VERSION_1_0, name });
            }
        }
        self.write(&extensions)
    }

    fn parse(self, list: &[u8]) -> Vec<Extension<'_>> {
        match self {
            ListForm::Names => {
                let names = until_nul(list).split(|&byte| byte == b' ');
                let names = names.filter(|name| !name.is_empty());
                names.map(|name| Extension { version: &VERSION_1_0, name }).collect()
            }
            ListForm::WithVersions => {
                let items = list.chunks_exact(4 + NAME_SIZE).map(|item| item.split_at(4));
                items.map(|(version, name)| Extension { version, name: until_nul(name) }).collect()
            }
        }
    }

    fn write(self, extensions: &[Extension<'_>]) -> Vec<u8> {
        if self == ListForm::Names {
            let names: Vec<_> = extensions.iter().map(|extension| extension.name).collect();
            return [names.join(&b' '), vec![0]].concat();
        }
        let mut list = Vec::new();
        for Extension { version, name } in extensions {
            let end = list.len() + 4 + NAME_SIZE;
            list.extend(*version);
            list.extend(name.iter().take(NAME_SIZE - 1));
            list.resize(end, 0);
        }
        list
    }
}

struct Extension<'a> {
    version: &'a [u8],
    name: &'a [u8],
}

fn until_nul(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_lose_and_gain_the_same_names() {
        let names = ListForm::Names.edit(b"a b  c \0", &["b"], &["c", "d"]);
        assert_eq!(names, b"a c d\0");

        let form = ListForm::WithVersions;
        let mut list = form.edit(&[], &[""; 0], &["a", "b", "c"]);
        list[..4].copy_from_slice(&[1, 2, 3, 4]);
        let list = form.edit(&list, &["b"], &["c", "d"]);
        assert_eq!(ListForm::Names.write(&form.parse(&list)), names);
        assert_eq!(list[..4], [1, 2, 3, 4]);
    }
}
