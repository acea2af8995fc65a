//! Pipelines, fields and calls.

use super::frame::{Frame, Slot, slot};
use crate::{
    Call, Error, Function, List, Map, Param, Result, Value,
    meter::with_stack,
    sprig,
    syntax::{Command, Number, Pipeline, Span, Term},
    types,
};

/// What a command gives to the function or method at its head.
struct Given<'a> {
    terms: &'a [Term],
    /// The result of the command before it.
    piped: Option<Slot>,
}

impl Given<'_> {
    const NOTHING: Self = Self { terms: &[], piped: None };

    fn count(&self) -> usize {
        self.terms.len() + usize::from(self.piped.is_some())
    }
}

impl<'a> Frame<'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Slot) -> Result<Slot> {
        let mut piped = None;
        for Command { at, head, arguments } in &pipeline.commands {
            self.at = *at;
            let result = self.term(head, Given { terms: arguments, piped }, dot);
            piped =
                Some(result.map_err(|error| error.using(|| self.values_in(pipeline, dot)))?.and_then(slot));
        }
        let value = piped.flatten();
        for name in &pipeline.variables {
            match pipeline.is_assignment {
                true => self.variable(*name)?.clone_from(&value),
                false => self.variables.push((self.source.get(*name), value.clone())),
            }
        }
        Ok(value)
    }

    fn term(&mut self, term: &'a Term, given: Given<'a>, dot: &Slot) -> Result<Slot> {
        self.run.meter.spend(1)?;
        let (receiver, fields) = match term {
            Term::Function(function, name) => {
                return self.call(function, self.source.get(*name), None, given, dot);
            }
            Term::Dot(fields) => (dot.clone(), *fields),
            Term::Variable(name, fields) => (self.variable(*name)?.clone(), *fields),
            Term::Chain(term, fields) => (self.term(term, Given::NOTHING, dot)?, *fields),
            Term::Group(pipeline) => {
                let at = self.at;
                let value = with_stack(|| self.pipeline(pipeline, dot))?;
                self.at = at;
                (value, Span::default())
            }
            Term::Bool(truth) => (Some((*truth).into()), Span::default()),
            Term::Text(text) => (Some(Value::from(&**text)), Span::default()),
            Term::Number(Number::Int(number)) => (Some(Value::int(*number)), Span::default()),
            Term::Number(Number::Float(number)) => (Some((*number).into()), Span::default()),
            Term::Number(Number::Large(_)) => {
                return Err(Error::invalid("the number is too large for an int"));
            }
            Term::Nil => return Err(Error::invalid("nil can only be an argument")),
        };
        match fields.is_empty() {
            true if given.count() > 0 => {
                Err(Error::invalid("only a function takes arguments; is a ( ) or a | missing?"))
            }
            true => Ok(receiver),
            false => self.fields(receiver, fields, given, dot),
        }
    }

    fn fields(&mut self, mut receiver: Slot, fields: Span, given: Given<'a>, dot: &Slot) -> Result<Slot> {
        let mut names = self.source.get(fields).split(|byte| *byte == b'.').skip(1);
        let mut name = names.next().unwrap_or_default();
        for next in names {
            (receiver, name) = (self.field(receiver, name, Given::NOTHING, dot)?, next);
        }
        self.field(receiver, name, given, dot)
    }

    fn field(&mut self, receiver: Slot, name: &[u8], given: Given<'a>, dot: &Slot) -> Result<Slot> {
        let Some(receiver) = receiver else { return Ok(None) };
        let of_type = receiver.of_type();
        if let Some(method) = of_type.methods.iter().find(|method| method.names.as_bytes() == name) {
            return self.call(method, name, Some(receiver), given, dot);
        }
        let lacks = |missing: &str| missing.split(' ').any(|method| method.as_bytes() == name);
        if !of_type.missing_methods.is_empty() && lacks(of_type.missing_methods) {
            return Err(Error::unsupported(format_args!("this method of {}", of_type.name)).in_function(name));
        }
        let value = match &receiver {
            Value::Map(map) => Some(map.get(name).unwrap_or_else(|| of_type.element.zero())),
            Value::Record(record) => (record.fields())
                .find(|(field, _)| field.json.is_some() && field.name.as_bytes() == name)
                .map(|(_, value)| value.clone()),
            Value::Nil => {
                return Err(Error::invalid("a value that is not set is asked for the field").about(name));
            }
            _ => None,
        };
        match value {
            None => {
                Err(Error::invalid(format!("a value of the type {} lacks the field", of_type.name))
                    .about(name))
            }
            Some(_) if given.count() > 0 => {
                Err(Error::invalid("arguments are given to the field").about(name))
            }
            value => Ok(value),
        }
    }

    fn call(
        &mut self,
        function: &'static Function,
        name: &[u8],
        receiver: Option<Value>,
        given: Given<'a>,
        dot: &Slot,
    ) -> Result<Slot> {
        let failed = |error: Error| error.in_function(name);
        function.check_count(given.count()).map_err(failed)?;
        let mut arguments = Vec::with_capacity(given.count() + 1);
        arguments.extend(receiver);
        for (index, term) in given.terms.iter().enumerate() {
            let param = function.param(index);
            let value = match constant(term, param) {
                Some(value) => value,
                None => self.term(term, Given::NOTHING, dot)?,
            };
            let value = checked(value, param, index).map_err(failed)?;
            if function.stops_at.is_some_and(|truth| value.is_true() == truth) {
                return Ok(slot(value));
            }
            arguments.push(value);
        }
        if let Some(piped) = given.piped {
            arguments
                .push(checked(piped, function.param(given.terms.len()), given.terms.len()).map_err(failed)?);
        }

        let meter = self.run.meter;
        let length = |value: &Value| value.as_text().map_or(0, <[u8]>::len);
        meter.scan(arguments.iter().map(length).sum())?;
        let result =
            (function.body)(Call { function, arguments: &arguments, run: self.run }).map_err(failed)?;
        meter.fit(length(&result)).and_then(|()| meter.scan(length(&result))).map_err(failed)?;
        Ok(Some(result))
    }
}

/// The value of a constant whose type depends on the parameter.
fn constant(term: &Term, param: Param) -> Option<Slot> {
    let number = match term {
        Term::Nil => return Some(None),
        Term::Number(number) => *number,
        _ => return None,
    };
    let (whole, float) = match number {
        Number::Int(int) => (Some(int), int as f64),
        Number::Float(float) => (Some(float as i64).filter(|int| *int as f64 == float), float),
        Number::Large(float) => (None, float),
    };
    Some(Some(match param {
        Param::Float => float.into(),
        Param::Int => Value::int(whole?),
        Param::Named("time.Duration") => Value::Int(whole?, &sprig::DURATION),
        Param::Named("uint32") => Value::Int(whole.filter(|whole| *whole >= 0)?, &types::UINT32),
        _ => return None,
    }))
}

fn checked(value: Slot, param: Param, index: usize) -> Result<Value> {
    let found = match (value, param) {
        (None, Param::Any) => return Ok(Value::Nil),
        (None, Param::Map) => return Ok(Map::nil().into()),
        (None, Param::List) => return Ok(List::appended(&types::LIST, Vec::new()).into()),
        (Some(value), _) if param.takes(&value) => return Ok(value),
        (None | Some(Value::Nil), _) => "is not set".to_owned(),
        (Some(value), _) => format!("has the type {}", value.of_type().name),
    };
    Err(Error::invalid(format!("argument {} {found}, but has to be of the type {}", index + 1, param.name())))
}
