//! One execution of one template: its text, branches and loops.

use super::{Output, Run};
use crate::{
    Error, Result, Value, format,
    meter::{Held, with_stack},
    syntax::{Branch, Control, Definition, Invocation, Node, Pipeline, Source, Span},
    types,
};

/// Go tells a nil from no value at all, which is `None`. A field of the first is an error, and a field of the
/// second is again no value. The result of a pipeline is never the first, which is why `(.a).b` cannot fail.
pub(super) type Slot = Option<Value>;

pub(super) fn slot(value: Value) -> Slot {
    Some(value).filter(|value| !value.is_nil())
}

pub(super) struct Frame<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) source: &'a Source,
    pub(super) variables: Vec<(&'a [u8], Slot)>,
    /// Where an error would be.
    pub(super) at: u32,
    output: Output,
    held: Held,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Frame<'a> {
    pub(super) fn execute(run: &'a Run<'a>, definition: &'a Definition, data: Value) -> Result<Output> {
        let (Definition { source, body }, dot) = (definition, slot(data));
        let variables = vec![(&b"$"[..], dot.clone())];
        let mut frame =
            Self { run, source, variables, at: 0, output: Output::new(source), held: Held::default() };
        match frame.list(body, &dot) {
            Ok(_) => Ok(frame.output),
            Err(error) => Err(error.at(source.place(frame.at))),
        }
    }

    fn list(&mut self, nodes: &'a [Node], dot: &Slot) -> Result<Flow> {
        for node in nodes {
            let included_before = self.run.included.borrow().len();
            let mut flow = Flow::Next;
            match node {
                Node::Text(span) => self.write(self.source.get(*span), span.start, None)?,
                Node::Action(pipeline) => self.action(pipeline, dot, included_before)?,
                Node::Template(invocation) => self.invoke(invocation, dot, included_before)?,
                Node::Branch(branch) => flow = with_stack(|| self.branch(branch, dot))?,
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            self.run.included.borrow_mut().truncate(included_before);
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    /// For an action, `included_before` says how much of what the run has included is not this action's.
    fn write(&mut self, text: &[u8], at: u32, included_before: Option<usize>) -> Result<()> {
        let run = self.run;
        self.at = at;
        run.meter.fit(self.output.text().len() + text.len())?;
        self.held.add(text.len());
        let included = included_before.map(|before| run.included.borrow_mut().drain(before..).collect());
        self.output.push(text, at, included, || run.may_trace(0));
        run.meter.scan(text.len())
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Slot, included_before: usize) -> Result<()> {
        let printed = match self.pipeline(pipeline, dot)? {
            _ if !pipeline.variables.is_empty() => return Ok(()),
            Some(Value::Text(text)) => text,
            Some(value) => format::for_action(&value, self.run.meter)?,
            None => "<no value>".into(),
        };
        self.write(&printed, pipeline.at, Some(included_before))
    }

    fn invoke(&mut self, invocation: &'a Invocation, dot: &Slot, included_before: usize) -> Result<()> {
        let data = invocation.data.as_ref().map(|data| self.pipeline(data, dot)).transpose()?;
        self.at = invocation.at;
        let text = self.run.include(&invocation.name, data.flatten().unwrap_or_default())?;
        self.write(&text, invocation.at, Some(included_before))
    }

    fn branch(&mut self, branch: &'a Branch, dot: &Slot) -> Result<Flow> {
        let declared = self.variables.len();
        let value = self.pipeline(&branch.pipeline, dot)?;
        let flow = match branch.control {
            // As in Go, a `break` in the `else` of a range ends only that range.
            Control::Range => match self.range(branch, value.unwrap_or_default(), dot)? {
                Flow::Break => Flow::Next,
                flow => flow,
            },
            _ if !value.as_ref().is_some_and(Value::is_true) => self.list(&branch.otherwise, dot)?,
            Control::If => self.list(&branch.body, dot)?,
            Control::With => self.list(&branch.body, &value)?,
        };
        self.variables.truncate(declared);
        Ok(flow)
    }

    fn range(&mut self, branch: &'a Branch, over: Value, dot: &Slot) -> Result<Flow> {
        let mut held = Held::default();
        let rounds: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::Nil => Box::new(std::iter::empty()),
            Value::Int(count, of_type) if branch.pipeline.variables.len() < 2 => {
                Box::new((0..*count).map(|number| (Value::Nil, Value::Int(number, of_type))))
            }
            Value::List(list) => Box::new(
                (0..).map_while(|index| Some((Value::int(index), list.items().get(index as usize)?.clone()))),
            ),
            Value::Bytes(bytes) => Box::new(
                (0..).map(Value::int).zip(bytes.iter().map(|byte| Value::Int((*byte).into(), &types::UINT8))),
            ),
            Value::Map(map) => {
                let entries = map.snapshot();
                held.add(size_of_val(entries.as_slice()));
                self.run.meter.spend(entries.len())?;
                Box::new(entries.into_iter().map(|(key, value)| (key.into(), value)))
            }
            _ => {
                let error = Error::invalid(format!(
                    "range cannot go through a value of the type {}",
                    over.of_type().name
                ));
                return Err(error.using(|| self.values_in(&branch.pipeline, dot)));
            }
        };
        let (declared, mut is_empty) = (self.variables.len(), true);
        for (key, item) in rounds {
            is_empty = false;
            self.run.meter.spend(1)?;
            let item = Some(item);
            for (name, value) in branch.pipeline.variables.iter().rev().zip([item.clone(), Some(key)]) {
                *self.variable(*name)? = value;
            }
            let flow = self.list(&branch.body, &item)?;
            self.variables.truncate(declared);
            if flow == Flow::Break {
                break;
            }
        }
        if is_empty { self.list(&branch.otherwise, dot) } else { Ok(Flow::Next) }
    }

    pub(super) fn variable(&mut self, name: Span) -> Result<&mut Slot> {
        let name = self.source.get(name);
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| Error::invalid("there is no such variable").about(name))
    }
}
