//! Constant tensors and vectors.
//!
//! Elements are little-endian and row-major, each [`Type::byte_size`] bytes long. A splat holds one
//! element whatever its shape, and a resource stays as hex in the source until someone asks for it.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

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
    Dense(Vec<u8>),
    Resource(Arc<Resource>),
}

/// A named blob from the end of the file.
pub struct Resource {
    pub name: String,
    /// Where it is first mentioned.
    pub loc: Loc,
    /// Unset if the file leaves the data out.
    pub(crate) blob: OnceLock<Blob>,
}

pub(crate) struct Blob {
    pub source: Arc<Source>,
    /// The hex digits, of which the first eight give the alignment.
    pub digits: Range<usize>,
}

pub(crate) const ALIGNMENT_DIGITS: usize = 8;

impl Resource {
    /// The hex digits as written, alignment included.
    pub fn digits(&self) -> Option<&[u8]> {
        self.blob.get().map(|blob| &blob.source.bytes()[blob.digits.clone()])
    }
}

impl Elements {
    /// Takes the bytes of all elements, or of one for a splat.
    pub fn from_bytes(ty: Type, mut bytes: Vec<u8>) -> Elements {
        let size = element_size(ty);
        let is_splat = bytes.len() >= size && bytes[size..] == bytes[..bytes.len() - size];
        if is_splat {
            bytes.truncate(size);
            bytes.shrink_to_fit();
        }
        Elements::new(ty, if is_splat { Data::Splat(bytes) } else { Data::Dense(bytes) })
    }

    fn new(ty: Type, data: Data) -> Elements {
        Elements { ty, stored: Arc::new(Stored { data, sparse: None }) }
    }

    pub(crate) fn from_sparse(bytes: Vec<u8>, sparse: Sparse) -> Elements {
        let mut elements = Elements::from_bytes(sparse.ty, bytes);
        Arc::get_mut(&mut elements.stored).expect("new elements are not shared").sparse = Some(sparse);
        elements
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
        Elements::from_resource(ty, Arc::new(Resource { name, loc, blob: OnceLock::new() }))
    }

    pub(crate) fn from_resource(ty: Type, resource: Arc<Resource>) -> Elements {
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
                let fail = |why: String| Diagnostic::new(resource.loc, format!("resource '{}' {why}", resource.name));
                let digits = resource.digits().ok_or_else(|| fail("has no data in this file".into()))?;
                let digits = &digits[ALIGNMENT_DIGITS..];
                if digits.len() / 2 != self.len().saturating_mul(element_size(self.ty)) {
                    return Err(fail(format!("has {} bytes, which is not a {}", digits.len() / 2, self.ty)));
                }
                const_hex::decode_to_slice(&digits[2 * start..][..2 * out.len()], out)
                    .map_err(|_| fail("holds a character that is not a hex digit".into()))?;
            }
        }
        Ok(())
    }

    /// The bytes of all elements. A splat is written out, so check its size first.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>, Diagnostic> {
        if let Data::Dense(bytes) = self.data() {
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
                (Data::Splat(a), Data::Splat(b)) | (Data::Dense(a), Data::Dense(b)) => a == b,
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
            Data::Splat(bytes) | Data::Dense(bytes) => bytes[..bytes.len().min(256)].hash(state),
            Data::Resource(resource) => resource.name.hash(state),
        }
    }
}
