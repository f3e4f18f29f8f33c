//! How a format declares its structs, each beside the type in memory that it stands for. A change to one of those
//! types then fails to compile, where it would otherwise change the file unseen.

use std::sync::Arc;

/// The stored form of a `T`.
pub(super) trait Stored<T> {
    fn store(value: &T) -> Self;
    fn restore(self) -> T;
}

/// Types that are stored as they are.
macro_rules! verbatim {
    ($($type:ty),* $(,)?) => {$(
        impl Stored<$type> for $type {
            fn store(value: &Self) -> Self {
                Clone::clone(value)
            }

            fn restore(self) -> Self {
                self
            }
        }
    )*};
}

/// `Stored = InMemory { field: Type, .. }`. Fields after `..` are caches, which start empty.
macro_rules! records {
    ($($name:ident = $type:path { $($(#[$attribute:meta])* $field:ident: $stored:ty),* $(, .. $cache:ident)? $(,)? })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(super) struct $name {
            $($(#[$attribute])* pub $field: $stored,)*
        }

        impl Stored<$type> for $name {
            fn store(value: &$type) -> Self {
                Self { $($field: Stored::store(&value.$field),)* }
            }

            fn restore(self) -> $type {
                type InMemory = $type;
                InMemory { $($field: self.$field.restore(),)* $($cache: Default::default(),)? }
            }
        }
    )*};
}

/// `Stored = InMemory { Unit, Tuple(name: Type), Struct { field: Type, .. }, .. }`.
macro_rules! choices {
    ($($name:ident = $type:path {
        $($variant:ident $(($only:ident: $inner:ty))? $({ $($(#[$attribute:meta])* $field:ident: $stored:ty),* })?),* $(,)?
    })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant)]
        pub(super) enum $name {
            $($variant $(($inner))? $({ $($(#[$attribute])* $field: $stored),* })?,)*
        }

        impl Stored<$type> for $name {
            fn store(value: &$type) -> Self {
                type InMemory = $type;
                match value {
                    $(InMemory::$variant $(($only))? $({ $($field),* })? => {
                        Self::$variant $((Stored::store($only)))? $({ $($field: Stored::store($field)),* })?
                    })*
                }
            }

            fn restore(self) -> $type {
                type InMemory = $type;
                match self {
                    $(Self::$variant $(($only))? $({ $($field),* })? => {
                        InMemory::$variant $(($only.restore()))? $({ $($field: $field.restore()),* })?
                    })*
                }
            }
        }
    )*};
}

pub(super) use {choices, records, verbatim};

verbatim!(
    bool,
    u32,
    u64,
    usize,
    f32,
    f64,
    String,
    [f32; 2],
    [f64; 2],
    [f64; 4],
    (f32, f32),
    (usize, f64),
    (String, String)
);

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(S::store)
    }

    fn restore(self) -> Option<T> {
        self.map(S::restore)
    }
}

impl<T, S: Stored<T>> Stored<Box<T>> for Box<S> {
    fn store(value: &Box<T>) -> Self {
        S::store(value).into()
    }

    fn restore(self) -> Box<T> {
        S::restore(*self).into()
    }
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn store(value: &Vec<T>) -> Self {
        value.iter().map(S::store).collect()
    }

    fn restore(self) -> Vec<T> {
        self.into_iter().map(S::restore).collect()
    }
}

impl<T, S: Stored<T>> Stored<Arc<[T]>> for Vec<S> {
    fn store(value: &Arc<[T]>) -> Self {
        value.iter().map(S::store).collect()
    }

    fn restore(self) -> Arc<[T]> {
        self.into_iter().map(S::restore).collect()
    }
}
