"""`tilery lsp`, with pytest-lsp as the client. Text that is not ASCII comes before every cursor."""

import asyncio
import re

import pytest
import pytest_asyncio
import pytest_lsp
from conftest import TILERY
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

pytestmark = pytest.mark.asyncio

URI = "file:///example.mlir"
DOCUMENT = types.TextDocumentIdentifier(URI)
TEXT = """\
#map = affine_map<(i) -> (i)>
func.func private @"größe𝑥"(%n: index) -> (index, f32)
func.func @"süß𝑦"(%x: index, %flag: i1) -> index {
  "é.𝑧"() : () -> () %pair:2 = func.call @"größe𝑥"(%x) : (index) -> (index, f32)
  "é.𝑧"(%pair#1) : (f32) -> () %y = affine.apply #map(%x)
  scf.if %flag {
    "é.𝑧"() : () -> () %inner = arith.addi %y, %x : index
  }
  "é.𝑧"(%y) : (index) -> () return %pair#0 : index
}
func.func @other(%x: f32) {
  return
}
""".replace("\n", "\r\n")


class Editor:
    """Holds one file, and counts columns as the client and the server have agreed."""

    def __init__(self, client, encoding):
        self.client, self.text, self.version = client, "", 0
        self.codec, self.unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}[encoding]

    def position(self, offset):
        *lines, last = re.split("\r\n|\n", self.text[:offset])
        return types.Position(len(lines), len(last.encode(self.codec)) // self.unit)

    def offset(self, position):
        lines = self.text.splitlines(keepends=True) + [""]
        before = lines[position.line].encode(self.codec)[: position.character * self.unit].decode(self.codec)
        return sum(map(len, lines[: position.line])) + len(before)

    def at(self, marked):
        """The arguments for a request with the cursor at the `|` of a piece of the text."""
        offset = self.text.index(marked.replace("|", "")) + marked.index("|")
        return {"text_document": DOCUMENT, "position": self.position(offset)}

    def shown(self, span):
        return span.start.line + 1, self.text[self.offset(span.start) : self.offset(span.end)]

    async def diagnostics(self):
        await asyncio.wait_for(self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 60)
        return [(*self.shown(found.range), found.message) for found in self.client.diagnostics[URI]]

    async def open(self, text):
        self.text = text
        item = types.TextDocumentItem(URI, "mlir", 0, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def apply(self, edits):
        changes = []
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = self.offset(edit.range.start), self.offset(edit.range.end)
            self.text = self.text[:start] + edit.new_text + self.text[end:]
            changes.append(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, URI)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))
        return await self.diagnostics()

    async def replace(self, old, new):
        start = self.text.index(old)
        span = types.Range(self.position(start), self.position(start + len(old)))
        return await self.apply([types.TextEdit(span, new)])

    async def definition(self, marked):
        found = await self.client.text_document_definition_async(types.DefinitionParams(**self.at(marked)))
        return found and self.shown(found.range)

    async def hover(self, marked):
        return (await self.client.text_document_hover_async(types.HoverParams(**self.at(marked)))).contents.value

    async def rename(self, marked, name):
        edit = await self.client.text_document_rename_async(types.RenameParams(**self.at(marked), new_name=name))
        return await self.apply(edit.changes[URI])

    async def completions(self, marked):
        found = await self.client.text_document_completion_async(types.CompletionParams(**self.at(marked)))
        return {item.label: item for item in found.items}


@pytest_lsp.fixture(config=ClientServerConfig(server_command=[TILERY, "lsp"]))
async def client(lsp_client: LanguageClient):
    yield
    await lsp_client.shutdown_session()


@pytest_asyncio.fixture(params=[("visual-studio-code", "utf-16"), ("neovim", "utf-8")])
async def editor(client, request):
    name, encoding = request.param
    capabilities = client_capabilities(name)
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding, "utf-16"])
    agreed = await client.initialize_session(types.InitializeParams(capabilities))
    assert agreed.capabilities.position_encoding == encoding
    editor = Editor(client, encoding)
    assert await editor.open(TEXT) == []
    return editor


async def test_diagnostics_follow_the_edits(editor):
    assert await editor.replace("addi %y", "addi %wrong") == [(7, "%wrong", "the value '%wrong' is not defined here")]
    found = await editor.replace("func.func @other", "// -----\r\nfunc.fun @other")
    assert [entry[:2] for entry in found] == [(7, "%wrong"), (12, "func.fun")]
    await editor.replace("%wrong", "%y")
    assert await editor.replace("func.fun ", "func.func ") == []


async def test_closing_clears_the_diagnostics(editor):
    assert await editor.replace("return", "ü") != []
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(DOCUMENT))
    assert await editor.diagnostics() == []


async def test_definition(editor):
    assert await editor.definition("addi %|y") == (5, "%y")
    assert await editor.definition("#map(%x|)") == (3, "%x")
    assert await editor.definition("apply |#map") == (1, "#map")
    assert await editor.definition('call @"größe𝑥|"') == (2, '@"größe𝑥"')
    assert await editor.definition("%y, %x : in|dex") is None


async def test_names_resolve_in_a_file_with_errors(editor):
    assert await editor.replace("%y = affine.apply", "%y = unknown.op (") != []
    assert await editor.definition("addi %|y") == (5, "%y")


async def test_references_and_highlights(editor):
    for declaration, lines in [(True, [3, 4, 5, 7]), (False, [4, 5, 7])]:
        params = types.ReferenceParams(**editor.at("%y, %|x"), context=types.ReferenceContext(declaration))
        found = await editor.client.text_document_references_async(params)
        assert [editor.shown(place.range) for place in found] == [(line, "%x") for line in lines]
    params = types.DocumentHighlightParams(**editor.at("addi |%y"))
    found = await editor.client.text_document_document_highlight_async(params)
    assert [(editor.shown(place.range)[0], place.kind) for place in found] == [(5, 3), (7, 2), (9, 2)]


async def test_rename(editor):
    prepared = await editor.client.text_document_prepare_rename_async(types.PrepareRenameParams(**editor.at("%y, %|x")))
    assert (editor.shown(prepared.range), prepared.placeholder) == ((7, "%x"), "%x")
    assert await editor.rename("%y, %|x", "%count") == []
    assert await editor.rename("return %pa|ir", "both") == []
    assert await editor.rename('call @"g|röße', "a b") == []
    expected = TEXT.replace("%x", "%count", 4).replace("%pair", "%both").replace('"größe𝑥"', '"a b"')
    assert editor.text == expected


@pytest.mark.parametrize("name", ["x", "flag", "y", "1a", "a b", ""])
async def test_rename_refuses_a_name_that_is_taken_or_malformed(editor, name):
    with pytest.raises(JsonRpcException, match="already in use|not a name"):
        await editor.rename("%in|ner", name)


async def test_hover(editor):
    assert "%pair#1 : f32" in await editor.hover("(%pa|ir#1")
    assert "%pair : index, f32" in await editor.hover("%pa|ir:2")
    assert "argument, defined at line 3, 3 uses" in await editor.hover("%y, %|x")
    assert "affine_map<(i) -> (i)>" in await editor.hover("apply #m|ap")
    assert re.search(r"`arith.addi`\n\n\w.*\n\n- Operands: `lhs`, `rhs`", await editor.hover("arith.ad|di"))


async def test_symbols(editor):
    await editor.replace("func.func @other", "module @m { func.func @other")
    await editor.replace("  return\r\n}", "  return\r\n}}")
    found = await editor.client.text_document_document_symbol_async(types.DocumentSymbolParams(DOCUMENT))
    assert [symbol.name for symbol in found] == ["#map", "@größe𝑥", "@süß𝑦", "@m"]
    assert (found[2].kind, found[2].range.end.line) == (types.SymbolKind.Function, 9)
    assert [editor.shown(child.selection_range) for child in found[3].children] == [(11, "@other")]


async def test_completion(editor):
    await editor.replace("%y, %x : index", "%y, %")
    values = await editor.completions("%y, %|")
    assert {label: item.detail for label, item in values.items()} == {
        "%y": "index",
        "%pair": "index, f32",
        "%flag": "i1",
        "%x": "index",
    }
    await editor.apply([values["%x"].text_edit])
    assert await editor.replace("%y, %x", "%y, %x : index") == []
    assert set(await editor.completions('call @|"')) == {'@"größe𝑥"', '@"süß𝑦"', "@other"}
    ops = await editor.completions("arith.ad|di")
    assert "arith.addf" in ops and "scf.for" not in ops
    assert "f32" in await editor.completions("%y, %x : |index")
