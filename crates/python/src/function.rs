//! A compiled function, as Python calls it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use smallvec::SmallVec;
use tilery::ir::Source;
use tilery::{Array, AsView, Hooks, Module, Options, Type};

use crate::argument::Argument;
use crate::dlpack::Dtype;
use crate::guard::{Signals, detached};
use crate::raise;
use crate::tensor::Tensor;

#[pyclass(frozen, subclass, module = "tilery._native")]
pub struct Function {
    function: tilery::Function,
    source: Arc<Source>,
    /// For each result, its dtype if it is given as a NumPy array.
    dtypes: Vec<Option<Py<PyArrayDescr>>>,
}

#[pymethods]
impl Function {
    /// `data` is the text or the bytecode; without it, `name` is opened. The bound values are only read here.
    #[new]
    #[pyo3(signature = (name, data, *, entry = None, threads = None, backend = "native", cpu = "host", bind = BTreeMap::new(), donate = Vec::new(), trusted = false, numpy = true))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        name: PathBuf,
        data: Option<&[u8]>,
        entry: Option<String>,
        threads: Option<usize>,
        backend: &str,
        cpu: &str,
        bind: BTreeMap<usize, Bound<'_, PyAny>>,
        donate: Vec<usize>,
        trusted: bool,
        numpy: bool,
    ) -> PyResult<Function> {
        let (usual, invalid) = (Options::default(), PyValueError::new_err::<String>);
        let (backend, cpu) = (backend.parse().map_err(invalid)?, cpu.parse().map_err(invalid)?);
        let options = Options { entry, threads: threads.unwrap_or(usual.threads), backend, cpu, ..usual };
        let source =
            Arc::new(data.map_or_else(|| Source::open(&name), |data| Ok(Source::new(name.to_string_lossy(), data)))?);
        let mut module = detached(py, || Module::read(source.clone()))?.map_err(raise)?.interruptible();
        let types = module.inputs(&options).map_err(raise)?;
        // These outlive the module, so that they are dropped under the GIL.
        let mut bound = Vec::new();
        for (number, value) in bind {
            let argument = Arc::new(Argument::of(&value, types.get(number).map(|ty| ty.element()))?);
            module = module.bind(number, bound.push_mut(argument).clone());
        }
        let module = donate.into_iter().fold(module, Module::donate);
        let compile = || match trusted {
            // SAFETY: the caller vouches for the module.
            true => unsafe { module.compile_trusted(&options, true) },
            false => module.compile(&options),
        };
        let function = detached(py, compile)?.map_err(raise)?;
        let dtype = |ty: &Type| {
            let name = Dtype::of(ty.element()).and_then(Dtype::numpy_name).filter(|_| numpy || !ty.is_shaped());
            name.map(|name| PyArrayDescr::new(py, name).map(Bound::unbind)).transpose()
        };
        Ok(Function { dtypes: function.results().iter().map(dtype).collect::<PyResult<_>>()?, function, source })
    }

    #[getter]
    fn name(&self) -> &str {
        self.function.name()
    }

    /// The MLIR types of the arguments that are not bound.
    #[getter]
    fn inputs(&self) -> Vec<String> {
        self.function.inputs().iter().map(Type::to_string).collect()
    }

    #[getter]
    fn results(&self) -> Vec<String> {
        self.function.results().iter().map(Type::to_string).collect()
    }

    /// The text or the bytecode.
    #[getter]
    fn source<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.source.bytes())
    }

    #[pyo3(signature = (*values, out = None))]
    fn __call__<'py>(
        &self,
        values: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, function) = (values.py(), &self.function);
        function.check_count(values.len()).map_err(raise)?;
        let places: SmallVec<_, 2> = match out {
            Some(list) if list.is_instance_of::<PyTuple>() || list.is_instance_of::<PyList>() => list
                .try_iter()?
                .map(|place| place.map(|place| (!place.is_none()).then_some(place)))
                .collect::<PyResult<_>>()?,
            out => out.into_iter().map(Some).collect(),
        };
        let (mut inputs, mut outputs) = (SmallVec::<Argument, 4>::new(), SmallVec::<Option<Argument>, 2>::new());
        for (value, ty) in values.iter_borrowed().zip(function.inputs()) {
            inputs.push(Argument::of(&value, Some(ty.element()))?);
        }
        for place in &places {
            outputs.push(place.as_ref().map(|place| Argument::of(place, None)).transpose()?);
        }
        self.keep_apart(&mut inputs, &outputs)?;
        let mut arrays = self.run(py, &inputs, &outputs)?.into_iter();
        let mut result = |number: usize| match (places.get(number), function.home_of(number)) {
            (Some(Some(place)), _) => Ok(place.clone()),
            (_, Some(input)) => values.get_item(input),
            _ => self.to_python(py, number, arrays.next().expect("the other results are returned")),
        };
        match function.results().len() {
            0 => Ok(py.None().into_bound(py)),
            1 => result(0),
            count => Ok(PyTuple::new(py, (0..count).map(result).collect::<PyResult<Vec<_>>>()?)?.into_any()),
        }
    }
}

impl Function {
    /// Makes sure that what the call writes to can be written, and shares no memory with anything else.
    fn keep_apart(&self, inputs: &mut [Argument], outputs: &[Option<Argument>]) -> PyResult<()> {
        let donated = (0..inputs.len()).filter(|&input| self.function.is_donated(input)).map(|input| &inputs[input]);
        let written: SmallVec<&Argument, 4> = donated.chain(outputs.iter().flatten()).collect();
        for (place, argument) in written.iter().enumerate() {
            if !argument.is_writable() {
                return Err(PyValueError::new_err(
                    "an array that is donated or takes a result must be writable and contiguous",
                ));
            }
            if written[..place].iter().any(|other| other.overlaps(argument)) {
                return Err(PyValueError::new_err("arrays that are donated or take results must not overlap"));
            }
        }
        let is_at_risk = |&input: &usize| {
            !self.function.is_donated(input) && written.iter().any(|other| other.overlaps(&inputs[input]))
        };
        let at_risk: Vec<usize> = (0..inputs.len()).filter(is_at_risk).collect();
        drop(written);
        at_risk.into_iter().try_for_each(|input| inputs[input].copy())
    }

    /// The arguments have been kept apart.
    fn run(&self, py: Python<'_>, inputs: &[Argument], outputs: &[Option<Argument>]) -> PyResult<Vec<Array>> {
        let (mut input_views, mut output_views) = (SmallVec::<_, 4>::new(), SmallVec::<_, 2>::new());
        // SAFETY: what is written overlaps nothing else in this call.
        unsafe {
            for (input, argument) in inputs.iter().enumerate() {
                input_views.push(if self.function.is_donated(input) { argument.view_mut() } else { argument.view() });
            }
            output_views.extend(outputs.iter().map(|place| place.as_ref().map(|place| place.view_mut())));
        }
        let (signals, mut printed) = (Signals::default(), Vec::new());
        let should_stop = || signals.should_stop();
        let hooks = Hooks { output: Some(&mut printed), should_stop: Some(&should_stop) };
        let results = detached(py, || self.function.call_with(&mut input_views, &mut output_views, hooks))?;
        if !printed.is_empty() {
            py.import("sys")?.getattr("stdout")?.call_method1("write", (String::from_utf8_lossy(&printed),))?;
        }
        signals.finish().and(results.map_err(raise))
    }

    fn to_python<'py>(&self, py: Python<'py>, number: usize, array: Array) -> PyResult<Bound<'py, PyAny>> {
        let Some(dtype) = &self.dtypes[number] else { return Ok(Bound::new(py, Tensor::new(array))?.into_any()) };
        let array = Tensor::new(array).into_numpy(dtype.bind(py).clone())?;
        if self.function.results()[number].is_shaped() { Ok(array) } else { array.call_method0(intern!(py, "item")) }
    }
}
