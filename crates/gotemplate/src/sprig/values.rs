//! Defaults, reflection and failing.

use crate::{
    Call, Error, ErrorKind, Function,
    Param::{Any, Bool, Text},
    Value, unicode,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("default", &[Any, Any], |call| Ok(call.any(call.any(1).is_true().into()).clone())),
    Function::new("empty", &[Any], |call| Ok((!call.any(0).is_true()).into())),
    Function::variadic("coalesce", &[Any], |call| {
        Ok(call.rest(0).iter().find(|value| value.is_true()).cloned().unwrap_or_default())
    }),
    Function::variadic("all", &[Any], |call| Ok(call.rest(0).iter().all(Value::is_true).into())),
    Function::variadic("any", &[Any], |call| Ok(call.rest(0).iter().any(Value::is_true).into())),
    Function::new("ternary", &[Any, Any, Bool], |call| Ok(call.any((!call.any(2).is_true()).into()).clone())),
    Function::new("typeOf", &[Any], |call| Ok(call.any(0).of_type().name.into())),
    Function::new("kindOf", &[Any], |call| Ok(call.any(0).of_type().kind.into())),
    Function::new("typeIs", &[Text, Any], |call| Ok((type_name(call) == call.text(0)).into())),
    Function::new("typeIsLike", &[Text, Any], |call| {
        Ok(matches!(type_name(call).strip_suffix(call.text(0)), Some(b"" | b"*")).into())
    }),
    Function::new("kindIs", &[Text, Any], |call| {
        Ok((call.any(1).of_type().kind.as_bytes() == call.text(0)).into())
    }),
    Function::new("deepEqual", &[Any, Any], |call| Ok(call.any(0).equals(call.any(1), call.meter())?.into())),
    Function::new("deepCopy mustDeepCopy", &[Any], |call| match call.any(0) {
        Value::Nil => Err(Error::invalid("a value that is not set cannot be copied")),
        value => value.deep_copy(call.meter()),
    }),
    Function::new("fail", &[Text], |call| Err(Error::new(ErrorKind::Raised, unicode::lossy(call.text(0))))),
    Function::new("hello", &[], |_| Ok("Hello!".into())),
    // As in Helm, a template does not reach the network.
    Function::new("getHostByName", &[Text], |_| Ok("".into())),
];

fn type_name(call: Call<'_>) -> &[u8] {
    call.any(1).of_type().name.as_bytes()
}
