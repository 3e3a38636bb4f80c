//! The table from kinds of op to the functions that run them.

use rustc_hash::FxHashMap;
use tilery_ir::{Op, OpDef, OpHandle};

use crate::{Datum, Machine, Run};

pub(crate) type Handler = Box<dyn Fn(&mut Machine<'_>, Op) -> Run<()> + Send + Sync>;

/// A handler returns its op's results: `()`, anything that converts to a [`Datum`], or a list of them.
/// Constants, elementwise ops and terminators need none.
#[derive(Default)]
pub struct Handlers(FxHashMap<&'static OpDef, Handler>);

impl Handlers {
    /// Adds the handler for the kind of op that its handle names.
    pub fn add<T: OpHandle + 'static, R: Results + 'static>(
        &mut self,
        handler: fn(&mut Machine<'_>, T) -> Run<R>,
    ) -> &mut Self {
        self.add_for(T::def(), move |m, op| handler(m, T::unchecked(op)))
    }

    pub fn add_for<R: Results>(
        &mut self,
        def: &'static OpDef,
        handler: impl Fn(&mut Machine<'_>, Op) -> Run<R> + Send + Sync + 'static,
    ) -> &mut Self {
        self.0.insert(def, Box::new(move |m, op| handler(m, op).map(|results| results.bind(m, op))));
        self
    }

    pub(crate) fn get(&self, def: &'static OpDef) -> Option<&Handler> {
        self.0.get(def)
    }
}

pub trait Results {
    fn bind(self, m: &mut Machine<'_>, op: Op);
}

impl Results for () {
    fn bind(self, _: &mut Machine<'_>, _: Op) {}
}

impl<T: Into<Datum>> Results for T {
    fn bind(self, m: &mut Machine<'_>, op: Op) {
        m.set(m.ir.result(op), self.into());
    }
}

impl<T: Into<Datum>> Results for Vec<T> {
    fn bind(self, m: &mut Machine<'_>, op: Op) {
        m.set_all(m.ir.results(op), self.into_iter().map(Into::into));
    }
}
