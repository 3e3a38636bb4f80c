//! The report: one HTML file with its style, its script and its data.
//!
//! All that comes from the user is in the data, which the script only ever shows as text. Listings are compressed,
//! and the script unpacks a kernel's when it is chosen.

use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;
use serde_json::{Value, json};
use tilery_ir::{Diagnostic, Ir};

use super::checks::{Arguments, arguments, checks};
use super::listing::Listing;
use super::{Explanation, KernelProfile, Profile, Remainder};
use crate::boundary::take_result_buffers;
use crate::{Error, generate, pipeline};

const STYLE: &str = include_str!("page/style.css");
const SCRIPTS: [&str; 5] = [
    include_str!("page/common.js"),
    include_str!("page/kernels.js"),
    include_str!("page/code.js"),
    include_str!("page/memory.js"),
    include_str!("page/main.js"),
];

impl Explanation {
    /// The report, as HTML that needs no other file.
    pub fn into_page(mut self, profile: &Profile) -> Result<String, Error> {
        let (threads, loc) = (self.machine.threads as usize, self.ir.loc(self.entry));
        let data = generate::on_threads(threads, loc, || self.data(profile));
        let data = data.map_err(|error| Error::at(&self.source.source, &error))?.to_string().replace('<', "\\u003c");
        Ok(format!(include_str!("page/page.html"), style = STYLE, data = data, script = SCRIPTS.join("\n")))
    }

    fn data(&mut self, profile: &Profile) -> Result<Value, Diagnostic> {
        let types = |types: &[tilery_ir::Type]| types.iter().map(ToString::to_string).collect::<Vec<_>>();
        let (entry, ir) = (self.entry, &self.ir);
        let level = |read: &crate::Bandwidth| json!({ "level": read.level, "bytes_per_second": read.bytes_per_second });
        let mut data = json!({
            "file": self.source.source.name(), "version": env!("CARGO_PKG_VERSION"), "ms": profile.time.as_secs_f64() * 1e3,
            "entry": entry.name(ir), "line": self.source.line(ir.loc(entry)),
            "inputs": types(entry.inputs(ir)), "results": types(entry.result_types(ir)),
            "threads": self.machine.threads, "lanes": self.machine.lanes, "peak": profile.limits.flops,
            "levels": profile.limits.bandwidths.iter().map(level).collect::<Value>(),
            "source": packed(&[Listing::of_source(&self.source.source)]),
        });
        let mut stages = vec![Listing::of_ir("Launches", ir, &self.source)];
        pipeline::to_allocations(&mut self.ir)?;
        let timeline = self.timeline();
        data["memory"] = timeline.to_json(&pipeline::to_planned_calls(&mut self.ir, &self.schedule));
        take_result_buffers(&mut self.ir, entry, &self.signature);
        let mut remainders = self.copies_and_allocations();
        stages.push(Listing::of_ir("Buffers", &self.ir, &self.source));
        let arguments = arguments(&self.ir, &self.source);
        pipeline::to_low_form(&mut self.ir, &self.machine, self.is_checked)?;
        remainders.extend(checks(&self.ir, &self.source, &arguments));
        data["program"] = self.with_last_stages(stages, &self.ir)?.into();
        let kernels: Vec<_> =
            profile.kernels.par_iter().with_max_len(1).map(|kernel| self.kernel_data(kernel)).collect();
        let (kernels, more): (Vec<Value>, Vec<_>) =
            kernels.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
        remainders.extend(more.into_iter().flatten());
        remainders.sort();
        let counted = |same: &[Remainder]| {
            let Remainder { at, kind, what, reason } = &same[0];
            json!({ "kind": kind, "line": at.line, "op": at.name, "what": what, "reason": reason, "count": same.len() })
        };
        data["remainders"] = remainders.chunk_by(Remainder::eq).map(counted).collect();
        data["kernels"] = kernels.into();
        Ok(data)
    }

    fn kernel_data(&self, kernel: &KernelProfile) -> Result<(Value, Vec<Remainder>), Diagnostic> {
        let (mut ir, mut data) = (Ir::new(tilery_dialects::registry().clone()), kernel.to_json());
        self.schedule.generate(kernel.number, &mut ir, &self.machine);
        let tiled = Listing::of_ir("Tiled and vectorized", &ir, &self.source);
        pipeline::kernel_to_low_form(&mut ir, &self.machine)?;
        data["code"] = self.with_last_stages(vec![tiled], &ir)?.into();
        let mut remainders = checks(&ir, &self.source, &Arguments::default());
        // Unrolling repeats a check.
        remainders.sort();
        remainders.dedup();
        if let Some(at) = kernel.ops.last().filter(|_| kernel.flops == 0.0 && !kernel.plan.is_empty()).cloned() {
            let reason = "its result must be in memory, and no kernel that computes could store it there".into();
            remainders.push(Remainder { at, kind: "copy", what: format!("{} only moves data", kernel.name), reason });
        }
        Ok((data, remainders))
    }

    /// Packs the earlier stages with the low form and its assembly.
    fn with_last_stages(&self, mut stages: Vec<Listing>, low_form: &Ir) -> Result<String, Diagnostic> {
        let functions = tilery_codegen::list_functions(low_form, &self.target)?;
        stages.push(Listing::of_ir("Low form", low_form, &self.source));
        stages.extend((!functions.is_empty()).then(|| Listing::of_code(&functions, &self.source)));
        Ok(packed(&stages))
    }
}

fn packed(listings: &[Listing]) -> String {
    let text = listings.iter().map(Listing::to_json).collect::<Value>().to_string();
    BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec_zlib(text.as_bytes(), 6))
}
