//! Deciding for each made-up span whether it keeps its live value, and putting the objects together.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_helm::{Chance, Rolls};
use moorline_manifest::{Meta, Object, Problem, hook};
use moorline_plan::{Digest, GENERATED_FIELDS, MADE_FROM, kinds};
use serde_json::{Value, json};

use super::{
    Cast, Caster, Memory, certificates,
    fields::{Difference, made_from},
    frame::{Frame, Kind, Span, Spellings},
    marks::RENAMED,
};
use crate::{Answer, pipeline::Built};

const NAME: &str = "/metadata/name";

/// A made-up field of one object.
pub(super) struct Field {
    /// The object's place in each cast.
    pub(super) object: usize,
    pub(super) pointer: String,
    form: Form,
    pub(super) frame: Frame,
    /// For each span, its live value if that stays.
    pub(super) kept: Vec<Option<Vec<u8>>>,
    /// The digests of its stand-ins when it was last written, if that was recorded.
    made_from: Option<String>,
    /// Whether some span has no live value at all.
    is_new: bool,
    is_unreadable: bool,
}

/// How a field holds its bytes.
#[derive(Clone, Copy)]
enum Form {
    Text,
    Base64,
    Json,
}

impl Form {
    fn read(self, value: &Value) -> Option<Vec<u8>> {
        match self {
            Self::Text => value.as_str().map(Into::into),
            Self::Base64 => BASE64_STANDARD.decode(value.as_str()?.replace(['\r', '\n'], "")).ok(),
            Self::Json => Some(value.to_string().into()),
        }
    }

    fn write(self, bytes: &[u8]) -> Option<Value> {
        match self {
            Self::Text => str::from_utf8(bytes).ok().map(Into::into),
            Self::Base64 => Some(BASE64_STANDARD.encode(bytes).into()),
            Self::Json => serde_json::from_slice(bytes).ok(),
        }
    }
}

impl Field {
    fn new(
        object: usize,
        is_secret: bool,
        difference: Difference<'_>,
        live: &Answer,
        spellings: &[Spellings; 2],
    ) -> Self {
        let Difference { pointer, stand_ins, live: live_field } = difference;
        let is_encoded = is_secret && pointer.starts_with("/data/") || pointer.starts_with("/binaryData/");
        let form = if is_encoded { Form::Base64 } else { Form::Text };
        let (form, frame) = match stand_ins.map(|stand_in| form.read(stand_in)) {
            [Some(one), Some(other)] => (form, Frame::of([&one, &other], spellings)),
            _ => (Form::Json, Frame::whole(Kind::Random, &[])),
        };
        let text = live_field.as_ref().and_then(|(value, _)| form.read(value)).unwrap_or_default();
        let kept: Vec<_> = frame.find(&text).into_iter().map(|place| Some(text[place?].to_vec())).collect();
        let recorded = live
            .found()
            .zip(live_field)
            .and_then(|(live, (_, at))| made_from(live).find(|entry| entry.0 == at));
        let (is_new, is_unreadable) = (kept.contains(&None), matches!(live, Answer::Denied(_)));
        let mut field = Self {
            object,
            pointer,
            form,
            frame,
            kept,
            made_from: recorded.map(|entry| entry.1.to_owned()),
            is_new,
            is_unreadable,
        };
        field.renew(|field, span| {
            field.frame.spans[span].kind == Kind::Derived && field.has_other_origin(span)
        });
        field
    }

    /// Whether the span is known to be made from something else now.
    pub(super) fn has_other_origin(&self, span: usize) -> bool {
        let origin = Digest::of_bytes(&self.frame.spans[span].stand_in).to_string();
        self.made_from.as_ref().is_some_and(|recorded| !recorded.split('.').any(|digest| digest == origin))
    }

    fn renew(&mut self, chosen: impl Fn(&Self, usize) -> bool) {
        for span in 0..self.kept.len() {
            if chosen(self, span) {
                self.kept[span] = None;
            }
        }
    }

    /// Whether the span is a hash that only serves to show a change.
    fn is_checksum(&self, span: usize) -> bool {
        let span = &self.frame.spans[span];
        let is_hash = span.stand_in.len() >= 7 && span.stand_in.iter().all(u8::is_ascii_hexdigit);
        span.kind == Kind::Derived
            && is_hash
            && ["/metadata/annotations/", "/metadata/labels/"].iter().any(|map| self.pointer.contains(map))
    }

    /// The bytes of each span in the object of a cast.
    pub(super) fn spans_in(&self, objects: &[Object]) -> Vec<Vec<u8>> {
        let text = self.text_in(objects[self.object].value());
        self.frame.find(&text).into_iter().map(|place| text[place.unwrap_or_default()].to_vec()).collect()
    }

    fn text_in(&self, object: &Value) -> Vec<u8> {
        object.pointer(&self.pointer).and_then(|value| self.form.read(value)).unwrap_or_default()
    }

    fn put_kept_into(&self, object: &mut Value) {
        let mut text = self.text_in(object);
        let places = self.frame.find(&text).into_iter().zip(&self.kept);
        let mut changes: Vec<_> = places.filter_map(|(place, kept)| place.zip(kept.as_ref())).collect();
        changes.sort_by_key(|(place, _)| place.start);
        changes.iter().rev().for_each(|(place, kept)| drop(text.splice(place.clone(), kept.iter().copied())));
        if let (Some(field), Some(value), false) =
            (object.pointer_mut(&self.pointer), self.form.write(&text), changes.is_empty())
        {
            *field = value;
        }
    }

    /// Its entry in the annotation. A digest of the fixed parts of a Secret would help to guess them.
    fn record(&self, is_secret: bool) -> String {
        let derived = self.frame.spans.iter().filter(|span| span.kind != Kind::Random);
        let digests = (!is_secret)
            .then(|| self.frame.digest())
            .into_iter()
            .chain(derived.map(|span| Digest::of_bytes(&span.stand_in)));
        format!("{}={}", self.pointer, digests.map(|digest| digest.to_string()).collect::<Vec<_>>().join("."))
    }
}

/// The work on one chart.
pub(super) struct Keeping<'a> {
    memory: Memory<'a>,
    stand_ins: [&'a [Object]; 2],
    spellings: [Spellings; 2],
    /// The objects in which something is made up, each with the key of its name if that is.
    affected: Vec<(usize, Option<String>)>,
    names: BTreeMap<String, String>,
}

impl<'a> Keeping<'a> {
    pub(super) fn new(memory: Memory<'a>, fixed: &'a Cast, contrary: &'a Cast) -> Self {
        let (mut affected, mut names, mut seen) = (Vec::new(), BTreeMap::new(), HashMap::<_, usize>::new());
        for (index, (one, other)) in fixed.objects.items.iter().zip(&contrary.objects.items).enumerate() {
            if one.value() == other.value() || hook::is_unused(one) {
                continue;
            }
            let count = seen.entry(one.id()).and_modify(|count| *count += 1).or_insert(1);
            let key = (one.name() != other.name()).then(|| format!("{} {count}", one.id()));
            // A Job is given such a name so that each revision runs it again.
            let revision =
                memory.revision.filter(|revision| revision.is_repeat || !kinds::runs_once(one.id()));
            names.extend(
                key.as_ref()
                    .zip(revision)
                    .and_then(|(key, it)| Some((key.clone(), it.names.get(key)?.clone()))),
            );
            affected.push((index, key));
        }
        let casts = [fixed, contrary];
        let spellings = casts.map(|cast| Spellings::of(&cast.made_up.texts));
        Self { memory, stand_ins: casts.map(|cast| &cast.objects.items[..]), spellings, affected, names }
    }

    /// `real` has stand-ins for RSA keys. Gives nothing if the values that are kept change which objects there are.
    pub(super) fn settle<E: From<Problem>>(
        mut self,
        real: Cast,
        cast: Caster<'_, E>,
    ) -> Result<Option<Built>, E> {
        loop {
            let mut fields = self.fields()?;
            self.renew_unrecorded(&mut fields, &real.objects.items)?;
            let has_open_name = self
                .affected
                .iter()
                .any(|(_, key)| key.as_ref().is_some_and(|key| !self.names.contains_key(key)));
            let again = rolls_for_new_values(&fields, &real, has_open_name)
                .map(|rolls| cast(rolls).map(Cast::cleaned))
                .transpose()?;
            if again.as_ref().is_some_and(|again| !again.pairs_with(&real)) {
                return Ok(None);
            }
            let objects = &again.as_ref().unwrap_or(&real).objects.items;
            for (index, key) in &self.affected {
                self.names.extend(
                    key.clone()
                        .filter(|key| !self.names.contains_key(key))
                        .zip(Some(objects[*index].name().to_owned())),
                );
            }
            // A name that follows from a kept value may be that of a live object, which has values to keep too.
            if !has_open_name {
                return Ok(Some(self.assemble(fields, again.unwrap_or(real))?));
            }
        }
    }

    fn name_of(&self, (index, key): &(usize, Option<String>)) -> Option<&str> {
        key.as_ref()
            .map_or(Some(self.stand_ins[0][*index].name()), |key| self.names.get(key).map(String::as_str))
    }

    fn fields(&self) -> Result<Vec<Field>, Problem> {
        let [ours, theirs] = self.stand_ins;
        let named: Vec<_> = self
            .affected
            .iter()
            .filter_map(|object| Some((&ours[object.0], self.name_of(object)?)))
            .collect();
        let (mut answers, mut fields) = (self.memory.recall(&named)?.into_iter(), Vec::new());
        for object @ (index, _) in &self.affected {
            let (name, is_secret) = (self.name_of(object).map(Value::from), ours[*index].id().is_secret());
            let live = name.as_ref().and_then(|_| answers.next()).unwrap_or(Answer::Absent);
            for mut difference in Difference::all(
                [ours[*index].value(), theirs[*index].value()],
                live.found().map(AsRef::as_ref),
            ) {
                if difference.pointer == NAME {
                    difference.live = name.as_ref().map(|name| (name, String::new()));
                }
                fields.push(Field::new(*index, is_secret, difference, &live, &self.spellings));
            }
        }
        Ok(fields)
    }

    /// Nothing says what went into a hash that Helm or release 0.1.0 wrote. It stays unless some configuration changes.
    fn renew_unrecorded(&self, fields: &mut [Field], real: &[Object]) -> Result<(), Problem> {
        let is_in_doubt = |field: &Field, span: usize| {
            field.made_from.is_none()
                && field.kept[span].is_some()
                && (field.is_checksum(span) || field.frame.is_bcrypt(span))
        };
        if !fields.iter().any(|field| (0..field.kept.len()).any(|span| is_in_doubt(field, span))) {
            return Ok(());
        }
        let is_config =
            |(_, object): &(usize, &Object)| kinds::is_pod_config(object.id()) && !hook::is_hook(*object);
        let mut config = Vec::new();
        for (index, object) in real.iter().enumerate().filter(is_config) {
            let mut object = object.clone();
            fields
                .iter()
                .filter(|field| field.object == index)
                .for_each(|field| object.edit(|value| field.put_kept_into(value)));
            config.push(object);
        }
        let answers =
            self.memory.recall(&Vec::from_iter(config.iter().map(|object| (object, object.name()))))?;
        let changes = |(object, live): (&Object, &Answer)| {
            let form = if object.id().is_secret() { Form::Base64 } else { Form::Text };
            let mut data = object.value()["data"].as_object().into_iter().flatten();
            match live {
                Answer::Found(live) => {
                    data.any(|(key, value)| form.read(value) != form.read(&live["data"][key]))
                }
                Answer::Absent => true,
                Answer::Denied(_) => false,
            }
        };
        if config.iter().zip(&answers).any(changes) {
            fields.iter_mut().for_each(|field| field.renew(is_in_doubt));
        }
        Ok(())
    }

    fn assemble(self, mut fields: Vec<Field>, cast: Cast) -> Result<Built, Problem> {
        let mut built = cast.into_built();
        let Built { objects, remarks, .. } = &mut built;
        objects.notices.extend(certificates::keep_together(&mut fields, &objects.items)?);
        let has_plain_value =
            fields.iter().flat_map(|field| &field.frame.spans).any(|span| span.kind == Kind::Random);
        for affected @ (index, key) in &self.affected {
            let own: Vec<_> =
                fields.iter().filter(|field| field.object == *index && field.pointer != NAME).collect();
            let object = &mut objects.items[*index];
            object.edit(|value| {
                own.iter().for_each(|field| field.put_kept_into(value));
                value["metadata"]["name"] = self.name_of(affected).into();
            });
            let is_secret = object.id().is_secret();
            let listed = |chosen: fn(&Field) -> bool| {
                Vec::from_iter(own.iter().filter(|it| chosen(it)).map(|it| it.pointer.as_str()))
            };
            let (new, unreadable) = (listed(|field| field.is_new), listed(|field| field.is_unreadable));
            if !unreadable.is_empty() {
                let all: Vec<_> = object.annotation(GENERATED_FIELDS).into_iter().chain(unreadable).collect();
                object.set_annotation(GENERATED_FIELDS, &all.join(","));
            }
            if !own.is_empty() {
                object.set_annotation(
                    MADE_FROM,
                    &Vec::from_iter(own.iter().map(|field| field.record(is_secret))).join(","),
                );
            }
            let mut tell = |news: &str| {
                objects.notices.push(Problem::new(object.origin().clone(), format!("{} {news}", object.id())))
            };
            if key.is_some() && self.memory.revision.is_none() {
                tell(RENAMED);
            } else if !new.is_empty() && !self.memory.has_told() && !hook::is_hook(&*object) {
                tell(&format!(
                    "has fields that are made up, which are set once and then kept: {}",
                    new.join(",")
                ));
            }
            let is_remade = |field: &Field| {
                let is_derived =
                    |span: usize| field.frame.spans[span].kind == Kind::Derived && !field.is_checksum(span);
                !field.is_new
                    && (0..field.kept.len()).any(|span| field.kept[span].is_none() && is_derived(span))
            };
            if is_secret && !has_plain_value && !listed(is_remade).is_empty() {
                let fields = listed(is_remade).join(",");
                tell(&format!(
                    "gets a new made-up value in {fields}, since the last one is hashed or encoded with what has changed"
                ));
            }
            let spans = own.iter().filter(|_| is_secret).flat_map(|field| field.spans_in(&objects.items));
            remarks.secrets.extend(spans.map(|span| json!({"": BASE64_STANDARD.encode(span)})));
        }
        remarks.names = self.names;
        Ok(built)
    }
}

/// The dice for another cast, if a new value needs a real key, or may have to agree with one that is kept.
fn rolls_for_new_values(fields: &[Field], real: &Cast, is_for_names: bool) -> Option<Rolls> {
    let mut new = fields
        .iter()
        .flat_map(|field| {
            (0..field.kept.len()).filter(|span| field.kept[*span].is_none()).map(move |span| (field, span))
        })
        .peekable();
    new.peek()?;
    let real_lengths: Vec<_> =
        real.made_up.texts.iter().flat_map(|text| [text.len(), text.len().div_ceil(3) * 4]).collect();
    // A stand-in's key is public, so it must not get into any object in any form.
    let may_hold_key = |(field, span): (&Field, usize)| {
        let Span { kind, stand_in } = &field.frame.spans[span];
        let is_plain = *kind == Kind::Random && real_lengths.contains(&stand_in.len());
        !is_plain && !field.is_checksum(span)
    };
    let needs_key = real.made_up.has_rsa_key && !is_for_names && new.any(may_hold_key);

    let mut rolls = Rolls::default();
    (rolls.rsa_keys, rolls.texts) = ((!needs_key).then_some(Chance::Fixed), real.made_up.texts.clone());
    for field in fields {
        for (rolled, kept) in field.spans_in(&real.objects.items).iter().zip(&field.kept) {
            let Some(kept) = kept else { continue };
            for (index, text) in real.made_up.texts.iter().enumerate() {
                if let Some(chosen) = text_behind(kept.trim_ascii(), rolled.trim_ascii(), text) {
                    rolls.texts[index] = chosen;
                }
            }
        }
    }
    (needs_key || rolls.texts != real.made_up.texts).then_some(rolls)
}

/// If the random `text` has become `rolled`, the text that would become `kept`.
fn text_behind(kept: &[u8], rolled: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    let chosen = match text.split_at_checked(rolled.len()) {
        _ if rolled.len() < 4 => return None,
        Some((start, [])) if start.eq_ignore_ascii_case(rolled) => kept.to_vec(),
        Some((start, cut)) if start.eq_ignore_ascii_case(rolled) => [kept, cut].concat(),
        _ if BASE64_STANDARD.encode(text).as_bytes() == rolled => BASE64_STANDARD.decode(kept).ok()?,
        _ => return None,
    };
    // A template expects no line break of chance.
    chosen.iter().all(|byte| (b' '..=b'~').contains(byte)).then_some(chosen)
}
