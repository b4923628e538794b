//! The numbers by which c10 knows element types and devices.

/// In the order of `c10::ScalarType`, with the bytes of an element.
#[rustfmt::skip]
const DTYPES: [(&str, u64); 48] = [
    ("uint8", 1), ("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8), ("float16", 2), ("float32", 4),
    ("float64", 8), ("complex32", 4), ("complex64", 8), ("complex128", 16), ("bool", 1), ("qint8", 1),
    ("quint8", 1), ("qint32", 4), ("bfloat16", 2), ("quint4x2", 1), ("quint2x4", 1), ("bits1x8", 1),
    ("bits2x4", 1), ("bits4x2", 1), ("bits8", 1), ("bits16", 2), ("float8_e5m2", 1), ("float8_e4m3fn", 1),
    ("float8_e5m2fnuz", 1), ("float8_e4m3fnuz", 1), ("uint16", 2), ("uint32", 4), ("uint64", 8),
    ("uint1", 1), ("uint2", 1), ("uint3", 1), ("uint4", 1), ("uint5", 1), ("uint6", 1), ("uint7", 1),
    ("int1", 1), ("int2", 1), ("int3", 1), ("int4", 1), ("int5", 1), ("int6", 1), ("int7", 1),
    ("float8_e8m0fnu", 1), ("float4_e2m1fn_x2", 1), ("bcomplex32", 4), ("float8_e5m3fnu", 1),
];

/// In the order of `c10::DeviceType`.
#[rustfmt::skip]
const DEVICES: [&str; 21] = [
    "cpu", "cuda", "mkldnn", "opengl", "opencl", "ideep", "hip", "fpga", "maia", "xla", "vulkan", "metal",
    "xpu", "mps", "meta", "hpu", "ve", "lazy", "ipu", "mtia", "privateuse1",
];
const HOST: u8 = 0;
const META: u8 = 14;

#[derive(Clone, Copy)]
pub struct Dtype(pub u8);

impl Dtype {
    pub fn name(self) -> String {
        DTYPES.get(usize::from(self.0)).map_or_else(|| format!("dtype{}", self.0), |it| it.0.into())
    }

    pub fn size(self) -> Option<u64> {
        DTYPES.get(usize::from(self.0)).map(|it| it.1)
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    kind: u8,
    index: i8,
}

impl Place {
    pub fn new(kind: u8, index: u8) -> Option<Place> {
        let index = index as i8;
        (usize::from(kind) < DEVICES.len() && index >= -1).then_some(Place { kind, index })
    }

    pub fn is_host(self) -> bool {
        self.kind == HOST
    }

    /// Its tensors have sizes, but no memory.
    pub fn is_meta(self) -> bool {
        self.kind == META
    }

    /// `None` for the host.
    pub fn device(self) -> Option<String> {
        let name = DEVICES[usize::from(self.kind)];
        match self.index {
            _ if self.is_host() => None,
            0.. if !self.is_meta() => Some(format!("{name}:{}", self.index)),
            _ => Some(name.into()),
        }
    }
}
