//! The language server behind `tilery lsp`.
//!
//! Diagnostics and types come from the parser and the verifier. Everything about names comes from the index, and so
//! works in a file with errors or unknown dialects. Each is computed when it is first needed after an edit.

mod completion;
mod document;
mod hover;
mod navigation;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};
use tilery_ir::Registry;

use document::{Document, Encoding};

/// The result of a request, or why the user cannot have it.
type Answer = Result<Value, String>;
type Failure = Box<dyn Error + Send + Sync>;

/// Serves one client on standard input and output, until it says `exit`.
pub fn serve(registry: &Arc<Registry>) -> Result<(), Failure> {
    let (connection, threads) = Connection::stdio();
    let outcome = tilery_ir::with_deep_stack(|| converse(&connection, registry));
    // After `exit` the reader has ended, and so has one that failed. Joining tells why, and sends the last reply.
    let has_ended = outcome.is_ok() || connection.receiver.try_recv().is_err_and(|error| error.is_disconnected());
    drop(connection);
    if has_ended {
        threads.join()?;
    }
    outcome
}

fn converse(connection: &Connection, registry: &Arc<Registry>) -> Result<(), Failure> {
    let (id, parameters) = connection.initialize_start()?;
    let offered = parameters["capabilities"]["general"]["positionEncodings"].as_array();
    let takes_bytes = offered.is_some_and(|offered| offered.contains(&json!("utf-8")));
    let capabilities = json!({
        "positionEncoding": if takes_bytes { "utf-8" } else { "utf-16" },
        "textDocumentSync": { "openClose": true, "change": 2 },
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": { "prepareProvider": true },
        "hoverProvider": true,
        "documentSymbolProvider": true,
        "completionProvider": { "triggerCharacters": ["%", "@", "^", "#", "!", "."] },
    });
    let about = json!({ "name": "tilery", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(id, json!({ "capabilities": capabilities, "serverInfo": about }))?;
    let encoding = if takes_bytes { Encoding::Utf8 } else { Encoding::Utf16 };
    let mut server = Server { connection, registry, encoding, documents: BTreeMap::new(), unchecked: Vec::new() };
    let mut is_shut_down = false;
    loop {
        // While the user types faster than the file can be checked, only the latest text is.
        let message = match connection.receiver.try_recv() {
            Ok(message) => message,
            Err(_) if server.check_one()? => continue,
            Err(_) => connection.receiver.recv().map_err(|_| "the client left without saying exit")?,
        };
        let response = match message {
            Message::Request(request) if is_shut_down => {
                Response::new_err(request.id, ErrorCode::InvalidRequest as i32, "the server has shut down".into())
            }
            Message::Request(request) if request.method == "shutdown" => {
                is_shut_down = true;
                Response::new_ok(request.id, ())
            }
            Message::Request(request) => server.answer(request),
            Message::Notification(notice) if notice.method == "exit" => {
                return if is_shut_down { Ok(()) } else { Err("the client said exit before shutdown".into()) };
            }
            Message::Notification(notice) => {
                server.take_note(notice)?;
                continue;
            }
            Message::Response(_) => continue,
        };
        connection.sender.send(response.into())?;
    }
}

struct Server<'a> {
    connection: &'a Connection,
    registry: &'a Arc<Registry>,
    encoding: Encoding,
    documents: BTreeMap<String, Document>,
    /// The documents whose diagnostics are out of date.
    unchecked: Vec<String>,
}

impl Server<'_> {
    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let at_cursor: fn(&Document, usize, &Value) -> Answer = match method.as_str() {
            "textDocument/definition" => navigation::definition,
            "textDocument/references" => navigation::references,
            "textDocument/documentHighlight" => navigation::highlights,
            "textDocument/prepareRename" => navigation::prepare_rename,
            "textDocument/rename" => navigation::rename,
            "textDocument/documentSymbol" => navigation::symbols,
            "textDocument/hover" => hover::hover,
            "textDocument/completion" => completion::complete,
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("{method} is not offered")),
        };
        let Some(document) = params["textDocument"]["uri"].as_str().and_then(|uri| self.documents.get(uri)) else {
            return Response::new_err(id, ErrorCode::InvalidParams as i32, "this document is not open".into());
        };
        match at_cursor(document, document.offset(&params["position"]), &params) {
            Ok(result) => Response::new_ok(id, result),
            Err(reason) => Response::new_err(id, ErrorCode::RequestFailed as i32, reason),
        }
    }

    fn take_note(&mut self, Notification { method, params }: Notification) -> Result<(), Failure> {
        let about = &params["textDocument"];
        let Some(uri) = about["uri"].as_str() else { return Ok(()) };
        match (method.as_str(), self.documents.get_mut(uri)) {
            ("textDocument/didOpen", _) => {
                let text = about["text"].as_str().unwrap_or("").into();
                self.documents.insert(uri.into(), Document::new(uri, text, self.registry, self.encoding));
            }
            ("textDocument/didChange", Some(document)) => {
                for change in params["contentChanges"].as_array().into_iter().flatten() {
                    document.edit(
                        change.get("range").filter(|range| !range.is_null()),
                        change["text"].as_str().unwrap_or(""),
                    );
                }
            }
            ("textDocument/didClose", _) => {
                self.documents.remove(uri);
                return self.publish(json!({ "uri": uri, "diagnostics": [] }));
            }
            _ => return Ok(()),
        }
        self.documents.get_mut(uri).into_iter().for_each(|document| document.version = about["version"].as_i64());
        if !self.unchecked.iter().any(|other| other == uri) {
            self.unchecked.push(uri.into());
        }
        Ok(())
    }

    /// Publishes the diagnostics of a changed document, and says whether there was one.
    fn check_one(&mut self) -> Result<bool, Failure> {
        let Some(uri) = self.unchecked.pop() else { return Ok(false) };
        if let Some(document) = self.documents.get(&uri) {
            // Freeing a large module takes time that the user need not wait for.
            let (diagnostics, _module) = document.diagnostics();
            self.publish(json!({ "uri": uri, "version": document.version, "diagnostics": diagnostics }))?;
        }
        Ok(true)
    }

    fn publish(&self, diagnostics: Value) -> Result<(), Failure> {
        Ok(self
            .connection
            .sender
            .send(Notification::new("textDocument/publishDiagnostics".into(), diagnostics).into())?)
    }
}
