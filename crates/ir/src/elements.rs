//! Constant tensors and vectors.
//!
//! Elements are little-endian and row-major, each [`Type::byte_size`] bytes long. A splat holds one
//! element whatever its shape, and a resource stays in the source, as hex or as bytes, until someone asks for it.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use crate::attr::zero_extend;
use crate::{Attr, Diagnostic, Loc, Source, Type};

#[derive(Clone)]
pub struct Elements {
    ty: Type,
    stored: Arc<Stored>,
}

struct Stored {
    data: Data,
    sparse: Option<Sparse>,
}

/// How the data was written in `sparse<..>`, so that it can be written that way again.
pub(crate) struct Sparse {
    pub ty: Type,
    /// One row of indices for each value.
    pub indices: Elements,
    pub values: Elements,
}

pub enum Data {
    Splat(Vec<u8>),
    Dense(Bytes),
    Resource(Arc<Resource>),
}

pub enum Bytes {
    Owned(Vec<u8>),
    /// A part of what another owns, such as a mapped file.
    Shared(Arc<dyn AsRef<[u8]> + Send + Sync>, Range<usize>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Owned(bytes) => bytes,
            Bytes::Shared(owner, range) => &(**owner).as_ref()[range.clone()],
        }
    }
}

/// A named blob from the end of the file.
pub struct Resource {
    pub name: String,
    /// Where it is first mentioned.
    pub loc: Loc,
    /// Unset if the file leaves the data out.
    pub(crate) blob: OnceLock<Blob>,
}

pub(crate) enum Blob {
    /// Where in the source the digits are, of which the first eight give the alignment.
    Hex(Arc<Source>, Range<usize>),
    /// The alignment and the data.
    Raw(u32, Bytes),
}

pub(crate) const ALIGNMENT_DIGITS: usize = 8;

impl Resource {
    /// `blob` is the alignment that the data asks for, and the data.
    pub fn new(name: String, loc: Loc, blob: Option<(u32, Bytes)>) -> Resource {
        let blob = blob.map_or_else(OnceLock::new, |(alignment, bytes)| Blob::Raw(alignment, bytes).into());
        Resource { name, loc, blob }
    }

    /// The hex digits of the text form, alignment included.
    pub fn digits(&self) -> Option<Cow<'_, [u8]>> {
        Some(match self.blob.get()? {
            Blob::Hex(source, digits) => source.bytes()[digits.clone()].into(),
            Blob::Raw(alignment, bytes) => {
                [&alignment.to_le_bytes(), &**bytes].map(const_hex::encode_upper).concat().into_bytes().into()
            }
        })
    }

    /// The data, unless it is in hex or left out.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Blob::Raw(_, bytes) = self.blob.get()? { Some(bytes) } else { None }
    }

    pub fn size(&self) -> Option<usize> {
        Some(match self.blob.get()? {
            Blob::Hex(_, digits) => (digits.len() - ALIGNMENT_DIGITS) / 2,
            Blob::Raw(_, bytes) => bytes.len(),
        })
    }

    pub fn alignment(&self) -> Option<u32> {
        match self.blob.get()? {
            Blob::Hex(source, digits) => {
                let digits = &source.bytes()[digits.start..][..ALIGNMENT_DIGITS];
                const_hex::decode_to_array(digits).ok().map(u32::from_le_bytes)
            }
            Blob::Raw(alignment, _) => Some(*alignment),
        }
    }

    /// Fills `out` with the data from byte `start` on, which must lie within [`Self::size`].
    pub fn read_into(&self, start: usize, out: &mut [u8]) -> Result<(), Diagnostic> {
        match self.blob.get().expect("a resource that has a size has data") {
            Blob::Hex(source, digits) => {
                let digits = &source.bytes()[digits.clone()][ALIGNMENT_DIGITS + 2 * start..][..2 * out.len()];
                const_hex::decode_to_slice(digits, out)
                    .map_err(|_| self.error("holds a character that is not a hex digit"))?;
            }
            Blob::Raw(_, bytes) => out.copy_from_slice(&bytes[start..][..out.len()]),
        }
        Ok(())
    }

    fn error(&self, why: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.loc, format!("resource '{}' {why}", self.name))
    }
}

impl Elements {
    /// Takes the bytes of all elements, or of one for a splat.
    pub fn from_bytes(ty: Type, bytes: Vec<u8>) -> Elements {
        Elements::dense(ty, Bytes::Owned(bytes))
    }

    fn dense(ty: Type, bytes: Bytes) -> Elements {
        let size = element_size(ty);
        let is_splat = bytes.len() >= size && bytes[size..] == bytes[..bytes.len() - size];
        Elements::new(ty, if is_splat { Data::Splat(bytes[..size].to_vec()) } else { Data::Dense(bytes) })
    }

    /// Takes the bytes as MLIR stores them: scalars take the fewest whole bytes, and booleans one bit.
    /// `None` if they are neither one element nor all.
    pub fn from_packed(ty: Type, raw: Bytes) -> Option<Elements> {
        let scalar = ty.element().complex_part().unwrap_or(ty.element());
        let (bits, count) = (scalar.bits()?, ty.element_count().unwrap_or(usize::MAX));
        if ty.element() == Type::I1 && matches!(raw[..], [0 | 0xFF]) {
            return Some(Elements::from_bytes(ty, vec![raw[0] & 1]));
        }
        if ty.element() == Type::I1 && raw.len() == count.div_ceil(8) {
            return Some(Elements::from_bytes(ty, (0..count).map(|i| raw[i / 8] >> (i % 8) & 1).collect()));
        }
        let (written, stored) = ((bits as usize).div_ceil(8).max(1), scalar_size(ty));
        let element = written * if scalar == ty.element() { 1 } else { 2 };
        if raw.len() != element && Some(raw.len()) != count.checked_mul(element) {
            return None;
        }
        if bits as usize == 8 * stored {
            return Some(Elements::dense(ty, raw));
        }
        let value = |chunk: &[u8]| chunk.iter().take(16).rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
        Some(Elements::from_bits(ty, raw.chunks_exact(written).map(|chunk| zero_extend(value(chunk), bits))))
    }

    fn new(ty: Type, data: Data) -> Elements {
        Elements { ty, stored: Arc::new(Stored { data, sparse: None }) }
    }

    pub(crate) fn from_sparse(bytes: Vec<u8>, sparse: Sparse) -> Elements {
        let mut elements = Elements::from_bytes(sparse.ty, bytes);
        Arc::get_mut(&mut elements.stored).expect("new elements are not shared").sparse = Some(sparse);
        elements
    }

    /// Whether these were written as `sparse<..>`.
    pub fn is_sparse(&self) -> bool {
        self.sparse().is_some()
    }

    pub(crate) fn sparse(&self) -> Option<&Sparse> {
        self.stored.sparse.as_ref().filter(|sparse| sparse.ty == self.ty)
    }

    /// Takes a bit pattern for each element, or two if the elements are complex.
    pub fn from_bits(ty: Type, scalars: impl IntoIterator<Item = u128>) -> Elements {
        let size = scalar_size(ty);
        let mut bytes = Vec::new();
        for bits in scalars {
            push_scalar(&mut bytes, bits, size);
        }
        Elements::from_bytes(ty, bytes)
    }

    pub fn splat(ty: Type, scalar: &Attr) -> Elements {
        Elements::from_bits(ty, [scalar.as_bits().expect("a splat repeats a scalar")])
    }

    /// A resource that has a name but no data, which whoever runs the module supplies.
    pub fn external(ty: Type, name: String, loc: Loc) -> Elements {
        Elements::from_resource(ty, Arc::new(Resource::new(name, loc, None)))
    }

    pub fn from_resource(ty: Type, resource: Arc<Resource>) -> Elements {
        Elements::new(ty, Data::Resource(resource))
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn data(&self) -> &Data {
        &self.stored.data
    }

    /// The same data under a type with as many elements of the same size, or any number for a splat.
    pub fn with_type(&self, ty: Type) -> Elements {
        Elements { ty, stored: self.stored.clone() }
    }

    /// The number of elements, or `usize::MAX` for a splat too large to count.
    pub fn len(&self) -> usize {
        self.ty.element_count().unwrap_or(usize::MAX)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_splat(&self) -> bool {
        matches!(self.data(), Data::Splat(_))
    }

    pub fn splat_value(&self) -> Option<Attr> {
        if self.is_splat() { self.get(0) } else { None }
    }

    /// An element in row-major order; `None` if it is complex or lies in a resource.
    pub fn get(&self, index: usize) -> Option<Attr> {
        let element = self.ty.element();
        element.is_scalar().then(|| Some(Attr::from_bits(self.scalar_bits(index)?, element)))?
    }

    /// The bit pattern of a scalar, where a complex element counts as two; `None` in a resource.
    pub fn scalar_bits(&self, index: usize) -> Option<u128> {
        let size = scalar_size(self.ty);
        let bytes = match self.data() {
            Data::Splat(bytes) => &bytes[index % (bytes.len() / size) * size..][..size],
            Data::Dense(bytes) => bytes.get(index * size..(index + 1) * size)?,
            Data::Resource(_) => return None,
        };
        let mut wide = [0; 16];
        wide[..size.min(16)].copy_from_slice(&bytes[..size.min(16)]);
        Some(u128::from_le_bytes(wide))
    }

    /// Writes the bytes that start at element `first` into `out`, which holds whole elements.
    pub fn read_into(&self, first: usize, out: &mut [u8]) -> Result<(), Diagnostic> {
        let start = first * element_size(self.ty);
        match self.data() {
            Data::Splat(one) => out.chunks_exact_mut(one.len()).for_each(|o| o.copy_from_slice(one)),
            Data::Dense(bytes) => out.copy_from_slice(&bytes[start..][..out.len()]),
            Data::Resource(resource) => {
                let size = resource.size().ok_or_else(|| resource.error("has no data in this file"))?;
                if size != self.len().saturating_mul(element_size(self.ty)) {
                    return Err(resource.error(format!("has {size} bytes, which is not a {}", self.ty)));
                }
                resource.read_into(start, out)?;
            }
        }
        Ok(())
    }

    /// The bytes of all elements, if they can be used where they lie.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        let bytes = match self.data() {
            Data::Splat(_) => None,
            Data::Dense(bytes) => Some(&**bytes),
            Data::Resource(resource) => resource.bytes(),
        };
        bytes.filter(|bytes| bytes.len() == self.len().saturating_mul(element_size(self.ty)))
    }

    /// The bytes of all elements. A splat is written out, so check its size first.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>, Diagnostic> {
        if let Some(bytes) = self.as_bytes() {
            return Ok(Cow::Borrowed(bytes));
        }
        let mut bytes = vec![0; self.len() * element_size(self.ty)];
        self.read_into(0, &mut bytes)?;
        Ok(Cow::Owned(bytes))
    }
}

pub(crate) fn push_scalar(bytes: &mut Vec<u8>, bits: u128, size: usize) {
    bytes.extend_from_slice(&bits.to_le_bytes()[..size.min(16)]);
    let extension = if (bits as i128) < 0 { 0xFF } else { 0 };
    bytes.resize(bytes.len() + size.saturating_sub(16), extension);
}

fn element_size(ty: Type) -> usize {
    ty.element().byte_size().expect("constant elements are numbers")
}

pub(crate) fn scalar_size(ty: Type) -> usize {
    element_size(ty.element().complex_part().unwrap_or(ty))
}

impl PartialEq for Elements {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty
            && match (self.data(), other.data()) {
                (Data::Splat(a), Data::Splat(b)) => a == b,
                (Data::Dense(a), Data::Dense(b)) => **a == **b,
                (Data::Resource(a), Data::Resource(b)) => Arc::ptr_eq(a, b),
                _ => false,
            }
    }
}

impl Eq for Elements {}

impl Hash for Elements {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
        match self.data() {
            Data::Splat(bytes) => bytes.hash(state),
            Data::Dense(bytes) => bytes[..bytes.len().min(256)].hash(state),
            Data::Resource(resource) => resource.name.hash(state),
        }
    }
}
