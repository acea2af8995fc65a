//! Sending a request: within the request limit, the lock and the run's time, with bounded retries.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, header};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::Request;
use crate::{
    ApiError, Event,
    cluster::{Backoff, Session},
    terms::{Reason, Transience},
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
const BRIEF_ATTEMPTS: u32 = 5;
/// The server gives up on a request after 60 s, so silence for longer is a dead connection.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(70);
/// Until the server has answered once, silence is more likely a wrong address than a slow answer.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(30);
/// A write that is under way when the run ends gets this long, so that its result can be recorded.
const WRITE_GRACE: Duration = Duration::from_secs(5);

impl Session {
    /// Sends a request and parses the reply.
    pub(crate) async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.send(request).await?)?)
    }

    /// Reads one object, if it exists. A type that is not served is an error, and not an absence.
    pub(crate) async fn find<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>, ApiError> {
        match self.call(request).await {
            Err(error) if error.missing().is_some() => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Sends a request until it succeeds, fails for good, or the run ends.
    pub(crate) async fn send(&self, request: &Request) -> Result<Bytes, ApiError> {
        // Unboxed, its state would be a part of every run's, for all the time that the run waits.
        Box::pin(self.insist(request)).await
    }

    async fn insist(&self, request: &Request) -> Result<Bytes, ApiError> {
        let (began, mut backoff, mut attempts) =
            (Instant::now(), Backoff::spread(FIRST_PAUSE, LONGEST_PAUSE), 0);
        loop {
            attempts += 1;
            let error = match self.attempt(request).await {
                Ok(body) => return Ok(body),
                Err(error) => error,
            };
            let again = match error.transience(request.is_write()) {
                Transience::Passing if self.cluster().has_answered() && !self.is_hopeless(&error) => true,
                Transience::Passing | Transience::Brief => {
                    attempts < BRIEF_ATTEMPTS && began.elapsed() < FIRST_CONTACT_TIMEOUT
                }
                Transience::Final => false,
            };
            // Only now, since what happens to be a Secret's value must not decide on a retry.
            let error = error.scrubbed(|text| self.scrub(text));
            let pause = backoff.pause();
            // The last real error says more than "the time ran out".
            if !again || Instant::now() + pause >= self.deadline() {
                return Err(error);
            }
            if attempts == BRIEF_ATTEMPTS {
                self.emit_once(Event::Retrying { reason: error.to_string() });
            }
            self.pause(pause).await?;
        }
    }

    /// No conversion webhook will ever answer in a rehearsal.
    fn is_hopeless(&self, error: &ApiError) -> bool {
        self.is_rehearsal() && error.reason() == Reason::ConversionWebhook
    }

    /// Its error may still hold a Secret's value.
    async fn attempt(&self, request: &Request) -> Result<Bytes, ApiError> {
        let _place = self.within_run(self.admission(request.is_write())).await?;
        let sent = Instant::now();
        let patience = if self.cluster().has_answered() { ATTEMPT_TIMEOUT } else { FIRST_CONTACT_TIMEOUT };
        let grace = if request.is_write() { WRITE_GRACE } else { Duration::ZERO };
        let reply = tokio::select! {
            reply = self.exchange(request) => reply,
            () = sleep(patience) => Err(ApiError::no_answer_within(patience)),
            ended = async { let ended = self.ended().await; sleep(grace).await; ended } => Err(ended),
        };
        if request.is_write() && !reply.as_ref().is_ok_and(|(head, _)| head.status != 504) {
            self.note_unanswered_write();
        }
        let (head, body) = reply?;
        self.cluster().note_answer();
        self.note_server_time(&head.headers);
        self.note_warnings(&head.headers, request.subject());
        if head.status.is_success() || head.status == 404 {
            self.cluster().window().note_served(sent.elapsed());
        }
        if head.status.is_success() {
            return Ok(body);
        }
        if head.status == 429 {
            self.note_throttling();
        }
        // The request keeps its place in the window while it waits, so all runs on this cluster slow down.
        if let Some(wait) = retry_after(&head.headers).filter(|_| head.status == 429) {
            self.pause(wait).await.ok();
        }
        Err(ApiError::verbatim(head.status, &body))
    }

    async fn exchange(&self, request: &Request) -> Result<(http::response::Parts, Bytes), ApiError> {
        let (head, body) = self.cluster().client().send(request.to_http()?).await?.into_parts();
        Ok((head, body.collect_bytes().await?))
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(LONGEST_RETRY_AFTER.min(Duration::from_secs(seconds)))
}
