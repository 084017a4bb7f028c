"""The Bayesian Interchange Format, and its XML form, which WEKA reads."""

import gzip
import itertools
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import crimedb
from crimedb_networks.graphs import refuse_cycle
from crimedb_networks.network import Network, check_tables
from crimedb_networks.variables import Variable

# Files give probabilities to a few decimals.
ROUNDING = 0.011
KEYWORDS = {
    "default",
    "discrete",
    "network",
    "probability",
    "property",
    "table",
    "type",
    "variable",
}
# WEKA checks a file against the document type that the file itself declares.
XML_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE BIF [
  <!ELEMENT BIF (NETWORK)>
  <!ATTLIST BIF VERSION CDATA #REQUIRED>
  <!ELEMENT NETWORK (NAME, VARIABLE*, DEFINITION*)>
  <!ELEMENT VARIABLE (NAME, OUTCOME*)>
  <!ATTLIST VARIABLE TYPE CDATA #REQUIRED>
  <!ELEMENT DEFINITION (FOR, GIVEN*, TABLE)>
  <!ELEMENT NAME (#PCDATA)>
  <!ELEMENT OUTCOME (#PCDATA)>
  <!ELEMENT FOR (#PCDATA)>
  <!ELEMENT GIVEN (#PCDATA)>
  <!ELEMENT TABLE (#PCDATA)>
]>
"""


def read(path: Path) -> Network:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
        return _parse(content.decode("utf-8-sig"))
    except crimedb.Error:
        raise
    except (
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        SyntaxError,
        TypeError,
        ValueError,
        zlib.error,
    ):
        raise crimedb.InputError(
            f"path {path.name!r} is not a whole network of discrete variables in UTF-8 BIF or "
            "XMLBIF, with every row of every table spelt out; export it again"
        ) from None


def write(network: Network, path: Path) -> None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".bif", ".xml", ".xmlbif"):
        raise crimedb.InputError(
            f"path {path.name!r} names no format; end it in .bif, or in .xml for XMLBIF"
        )
    content = (_as_bif(network) if suffix == ".bif" else _as_xml(network)).encode()
    with crimedb.write_whole(path) as draft:
        draft.write_bytes(
            gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content
        )


def _parse(text: str) -> Network:
    from pgmpy.readwrite import BIFReader, XMLBIFReader

    if text.lstrip().startswith("<"):
        reader = XMLBIFReader(string=text)
        names, values = reader.variables, reader.variable_CPD
    else:
        # pgmpy looks for a block's end as a brace right before a line feed.
        reader = BIFReader(string=re.sub(r"\}(?!\s*;)", "}\n", text.replace("\r", "")))
        names, values = reader.variable_names, reader.variable_cpds
    variables = [Variable(name, list(reader.variable_states[name])) for name in names]
    parents = [[names.index(each) for each in reader.variable_parents[name]] for name in names]
    refuse_cycle(parents, names, "path")
    check_tables(variables, parents)
    tables = []
    for variable, family in zip(variables, parents, strict=True):
        shape = [len(each.states) for each in [*(variables[at] for at in family), variable]]
        table = np.asarray(values[variable.name], dtype=float).T.reshape(shape)
        if not (table.min() >= 0 and np.abs(table.sum(axis=-1) - 1).max() <= ROUNDING):
            raise crimedb.InputError(
                f"path gives {variable.name} a row of probabilities that is missing or doesn't "
                "sum to 1; correct the file"
            )
        if names.count(variable.name) > 1 or len(set(variable.states)) < len(variable.states):
            raise crimedb.InputError(f"path has {variable.name} or a state of it twice; rename one")
        tables.append(table)
    return Network(variables, parents, tables)


def _as_xml(network: Network) -> str:
    def add(parent: ElementTree.Element, tag: str, texts: list[str]) -> None:
        for text in texts:
            # XML has no way to hold most control characters.
            ElementTree.SubElement(parent, tag).text = re.sub(r"[\0-\x1f]", " ", text)

    root = ElementTree.Element("BIF", VERSION="0.3")
    body = ElementTree.SubElement(root, "NETWORK")
    add(body, "NAME", ["crimedb"])
    for variable in network.variables:
        element = ElementTree.SubElement(body, "VARIABLE", TYPE="nature")
        add(element, "NAME", [variable.name])
        add(element, "OUTCOME", variable.states)
    for name, parents, table in zip(network.names, network.parents, network.tables, strict=True):
        element = ElementTree.SubElement(body, "DEFINITION")
        add(element, "FOR", [name])
        add(element, "GIVEN", [network.names[parent] for parent in parents])
        add(element, "TABLE", [" ".join(map(repr, table.ravel().tolist()))])
    ElementTree.indent(root)
    return XML_HEAD + ElementTree.tostring(root, "unicode") + "\n"


def _as_bif(network: Network) -> str:
    names = _words(network.names)
    states = [_words(variable.states) for variable in network.variables]
    if names != network.names or states != [variable.states for variable in network.variables]:
        crimedb.note(
            "BIF allows only plain words as names, so some are respelt. A path ending in .xml "
            "keeps them."
        )
    lines = ["network crimedb {", "}"]
    for name, own in zip(names, states, strict=True):
        lines += [
            f"variable {name} {{",
            f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};",
            "}",
        ]
    for name, parents, table in zip(names, network.parents, network.tables, strict=True):
        given = f" | {', '.join(names[parent] for parent in parents)}" if parents else ""
        lines.append(f"probability ( {name}{given} ) {{")
        conditions = itertools.product(*(states[parent] for parent in parents))
        for condition, row in zip(conditions, table.reshape(-1, table.shape[-1]), strict=True):
            head = f"({', '.join(condition)})" if parents else "table"
            lines.append(f"  {head} {', '.join(map(repr, row.tolist()))};")
        lines.append("}")
    return "\n".join([*lines, ""])


def _words(names: list[str]) -> list[str]:
    """Distinct names that are whole numbers, or a letter and then letters, digits and _."""
    words: dict[str, None] = {}
    for name in names:
        word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        word = (
            word if (word[:1].isalpha() or word.isdigit()) and word not in KEYWORDS else f"x{word}"
        )
        while word in words or (word != name and word in names):
            word = f"x{word}"
        words[word] = None
    return list(words)
