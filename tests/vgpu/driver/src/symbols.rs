//! Finds a kernel's name in the image of its code object, which the loader copies to GPU memory.

use crate::memory::Region;
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym, PT_DYNAMIC};

const PAGE: u64 = 4096;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;

/// An ELF image, with every read kept inside its buffer.
struct Image<'a> {
    region: &'a Region,
    base: u64,
}

impl Image<'_> {
    /// Entry `index` of the table at `offset`.
    fn entry<T: Copy>(&self, offset: u64, index: u64) -> Option<T> {
        let size = size_of::<T>() as u64;
        Some(self.region.get(self.base + offset + index * size, size)?.read())
    }

    fn dynamic(&self, wanted: u64) -> Option<u64> {
        let header: Elf64_Ehdr = self.entry(0, 0)?;
        let mut segments =
            (0..header.e_phnum.into()).map_while(|index| self.entry::<Elf64_Phdr>(header.e_phoff, index));
        let table = segments.find(|segment| segment.p_type == PT_DYNAMIC)?;
        let mut entries = (0..table.p_memsz / 16).map_while(|index| self.entry::<[u64; 2]>(table.p_vaddr, index));
        entries.find(|&[tag, _]| tag == wanted).map(|[_, value]| value)
    }
}

/// The symbol of the kernel descriptor at `address`.
pub fn name_at(region: &Region, address: u64) -> Option<String> {
    // Several code objects can share a buffer, each from the start of a page.
    let pages = (region.addresses.start / PAGE..=address / PAGE).rev();
    let mut images = pages.map(|page| Image { region, base: page * PAGE });
    let image = images.find(|image| image.entry(0, 0) == Some(*b"\x7fELF"))?;

    let count: u32 = image.entry(image.dynamic(DT_HASH)?, 1)?;
    let table = image.dynamic(DT_SYMTAB)?;
    let mut symbols = (0..count.into()).map_while(|index| image.entry::<Elf64_Sym>(table, index));
    let symbol = symbols.find(|symbol| symbol.st_value == address - image.base)?;

    let name = image.dynamic(DT_STRTAB)? + u64::from(symbol.st_name);
    let bytes: Vec<u8> = (0..).map_while(|index| image.entry(name, index)).take_while(|&byte| byte != 0).collect();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
