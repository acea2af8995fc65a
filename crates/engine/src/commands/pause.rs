//! Pausing an app, so that nothing writes it unless a person says so.

use moorline_plan::App;

use crate::{
    Cluster, Error, Options, Signature, Standing,
    cluster::Session,
    record::inventory::{Inventory, run_id},
};

impl Cluster {
    /// Has the `paused` guard refuse every run of `app` but a rollback, and gives where the app then stands.
    ///
    /// It waits for a run that is writing. One that only waits ends as superseded, and so prunes nothing.
    pub async fn pause(&self, app: &App, options: &Options) -> Result<Standing, Error> {
        let session = Session::new(self, options.timeout);
        set_pause(&session, app, options, Some(session.sign(&options.provenance).await)).await
    }

    /// Ends a pause, if there is one.
    pub async fn resume(&self, app: &App, options: &Options) -> Result<Standing, Error> {
        set_pause(&Session::new(self, options.timeout), app, options, None).await
    }

    /// Where `app` stands, by one read.
    pub async fn standing(&self, app: &App, options: &Options) -> Result<Standing, Error> {
        Ok(Inventory::load(&Session::new(self, options.timeout), app).await?.state.standing())
    }
}

async fn set_pause(
    session: &Session,
    app: &App,
    options: &Options,
    pause: Option<Signature>,
) -> Result<Standing, Error> {
    let inventory = Inventory::load(session, app).await?;
    inventory.check_exists(options.expected_namespace.as_deref())?;
    let change = |inventory: &mut Inventory| {
        let (exists, state) = (inventory.exists(), &mut inventory.state);
        // A second pause keeps the first one's reason, unless it has its own.
        let is_news =
            state.paused.is_some() != pause.is_some() || pause.as_ref().is_some_and(|it| it.note.is_some());
        if is_news {
            state.intent = if state.paused.is_none() { run_id() } else { std::mem::take(&mut state.intent) };
            state.paused.clone_from(&pause);
        }
        exists && is_news
    };
    let inventory = inventory.amend(session, change).await?;
    inventory.check_exists(None)?;
    Ok(inventory.state.standing())
}
