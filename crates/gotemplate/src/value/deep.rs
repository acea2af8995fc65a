//! Comparing and copying a value with all that it holds.

use super::{List, Map, Value};
use crate::{Meter, Result};

impl Value {
    /// `reflect.DeepEqual`, to which values of different types are never equal.
    pub(crate) fn equals(&self, other: &Self, meter: &Meter) -> Result<bool> {
        if self.of_type().name != other.of_type().name || self.is_null() != other.is_null() {
            return meter.spend(1).map(|()| false);
        }
        match (self, other) {
            (Self::Text(ours), Self::Text(theirs)) | (Self::Bytes(ours), Self::Bytes(theirs)) => {
                meter.scan(ours.len()).map(|()| ours == theirs)
            }
            _ if self.length() != other.length() => meter.spend(1).map(|()| false),
            (Self::List(ours), Self::List(theirs)) => {
                all_equal(&mut ours.items().iter().zip(theirs.items().iter()), meter)
            }
            (Self::Map(ours), Self::Map(theirs)) if ours.is(theirs) => meter.spend(1).map(|()| true),
            (Self::Map(ours), Self::Map(theirs)) => {
                let (ours, theirs) = (ours.entries(), theirs.entries());
                meter.spend(ours.len())?;
                Ok(ours.keys().eq(theirs.keys())
                    && all_equal(&mut ours.values().zip(theirs.values()), meter)?)
            }
            (Self::Record(ours), Self::Record(theirs)) => {
                all_equal(&mut ours.fields().zip(theirs.fields()).map(|(a, b)| (a.1, b.1)), meter)
            }
            _ => meter.spend(1).map(|()| match (self, other) {
                (Self::Bool(ours), Self::Bool(theirs)) => ours == theirs,
                (Self::Float(ours), Self::Float(theirs)) => ours == theirs,
                (Self::Time(ours), Self::Time(theirs)) => ours == theirs,
                _ => self.as_int() == other.as_int(),
            }),
        }
    }

    /// A copy that shares no map and no slice with the original.
    pub fn deep_copy(&self, meter: &Meter) -> Result<Self> {
        match self {
            Self::List(list) if !list.is_nil() => meter.descend(|| {
                meter.spend(list.items().len())?;
                let items = list.items().iter().map(|item| item.deep_copy(meter)).collect::<Result<_>>()?;
                Ok(List::new(list.of_type(), items).into())
            }),
            Self::Map(map) => map.deep_copy(meter).map(Self::Map),
            _ => Ok(self.clone()),
        }
    }
}

impl Map {
    /// A copy that shares no map and no slice with the original.
    pub fn deep_copy(&self, meter: &Meter) -> Result<Self> {
        if self.is_nil() {
            return Ok(self.clone());
        }
        meter.descend(|| {
            let entries = self.entries();
            meter.spend(entries.len())?;
            let copies = entries.iter().map(|(key, value)| Ok((key.clone(), value.deep_copy(meter)?)));
            Ok(copies.collect::<Result<Self>>()?.as_type(self.of_type()))
        })
    }
}

fn all_equal(pairs: &mut dyn Iterator<Item = (&Value, &Value)>, meter: &Meter) -> Result<bool> {
    meter.descend(|| {
        for (ours, theirs) in pairs {
            if !ours.equals(theirs, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}
