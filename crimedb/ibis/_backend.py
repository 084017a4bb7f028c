"""Ibis's DuckDB backend, offline and at ease with geometry that has a CRS."""

import contextlib
import os
import re
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import duckdb
import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import pyarrow as pa
import sqlglot.expressions as sge
from ibis.backends.duckdb import Backend as DuckDBBackend
from ibis.backends.sql.compilers.base import SQLGlotCompiler
from ibis.backends.sql.compilers.duckdb import DuckDBCompiler
from ibis.backends.sql.datatypes import DuckDBType

from crimedb import _connection
from crimedb._sql import identifier

LONGITUDE_LATITUDE = 4326


def _is_degrees(dtype: Any) -> bool:
    return bool(dtype.is_geospatial() and dtype.srid == LONGITUDE_LATITUDE)


def _set_crs(geometry: dt.GeoSpatial, crs: str) -> dt.GeoSpatial:
    """The signature of ST_SetCRS."""


_with_crs = ibis.udf.scalar.builtin(_set_crs, name="ST_SetCRS")


class _Types(DuckDBType):
    @classmethod
    def _from_sqlglot_GEOMETRY(cls, *crs: Any, nullable: bool | None = None) -> Any:  # noqa: N802
        name = crs[0].name.replace("OGC:CRS84", f"EPSG:{LONGITUDE_LATITUDE}") if crs else ""
        code = re.fullmatch(r"EPSG:(\d+)", name)
        return dt.GeoSpatial(srid=int(code[1]) if code else None, nullable=nullable)

    @classmethod
    def from_ibis(cls, dtype: Any) -> Any:
        if not dtype.is_geospatial():
            return super().from_ibis(dtype)
        crs = [sge.DataTypeParam(this=sge.convert(f"EPSG:{dtype.srid}"))] if dtype.srid else []
        return sge.DataType(this=sge.DataType.Type.GEOMETRY, expressions=crs)


class _Compiler(DuckDBCompiler):
    type_mapper = _Types
    # Ibis's DuckDB compiler would turn geometry into bare WKB, and so lose its CRS.
    to_sqlglot = SQLGlotCompiler.to_sqlglot

    def visit_node(self, op: Any, **arguments: Any) -> Any:
        # OGC:CRS84 and EPSG:4326 are one type to Ibis, and DuckDB refuses to mix them.
        if isinstance(op, ops.GeoSpatialBinOp) and all(
            _is_degrees(side.dtype) for side in (op.left, op.right)
        ):
            for side in ("left", "right"):
                arguments[side] = self._as_epsg(arguments[side])
        elif isinstance(op, ops.Set) and any(map(_is_degrees, op.schema.types)):
            columns = {name: sge.column(name, quoted=True) for name in op.schema}
            for name in (name for name, dtype in op.schema.items() if _is_degrees(dtype)):
                columns[name] = self._as_epsg(columns[name]).as_(name, quoted=True)
            for side in ("left", "right"):
                arguments[side] = sge.select(*columns.values()).from_(arguments[side])
        return super().visit_node(op, **arguments)

    def _as_epsg(self, geometry: Any) -> Any:
        return self.f.st_setcrs(geometry, f"EPSG:{LONGITUDE_LATITUDE}")

    def visit_GeoAsBinary(self, op: Any, *, arg: Any) -> Any:  # noqa: N802
        return self.f.st_aswkb(arg)

    def visit_GeoConvert(self, op: Any, *, target: Any, **arguments: Any) -> Any:  # noqa: N802
        # Told both systems, ST_Transform returns geometry that has neither.
        return self.f.st_setcrs(super().visit_GeoConvert(op, target=target, **arguments), target)


class Backend(DuckDBBackend):
    """An Ibis DuckDB backend with spatial and every crimedb function. Make one with `connect`."""

    compiler = _Compiler()

    def do_connect(self, *args: Any, **kwargs: Any) -> None:
        self.con = _connection.connect(*args, **kwargs)
        self._post_connect()

    def _post_connect(self, extensions: Sequence[str] | None = None) -> None:
        self._record_batch_readers_consumed: dict[str, bool] = {}
        if not self._can_reconnect:  # It came through `from_connection`.
            _connection.register(self.con)
        if self.con.execute("SELECT NOT current_setting('lock_configuration')").fetchall()[0][0]:
            super()._post_connect(extensions)
        _opened[:] = [each for each in _opened if each() is not None] + [weakref.ref(self)]

    @property
    def db_identity(self) -> str:
        # Ibis would take two in-memory databases for one.
        return f"crimedb-{id(self)}"

    def _load_extensions(self, extensions: list[str], force_install: bool = False) -> None:
        # Spatial is loaded from its wheel, and Ibis would download it because it isn't installed.
        if others := [name for name in extensions if name != "spatial"]:
            super()._load_extensions(others, force_install)

    def execute(self, expr: Any, /, **options: Any) -> Any:
        result = super().execute(expr, **options)
        for name, stored in self._stored_systems(expr, options).items():
            crs = f"EPSG:{LONGITUDE_LATITUDE}" if stored == "OGC:CRS84" else stored
            if isinstance(expr, ibis.Table):
                result[name] = result[name].set_crs(crs, allow_override=True)
            elif isinstance(expr, ibis.Column):
                result = result.set_crs(crs, allow_override=True)
        return result

    def to_pyarrow(self, expr: Any, /, **options: Any) -> Any:
        if not (isinstance(expr, ibis.Table) and expr.schema().geospatial):
            return super().to_pyarrow(expr, **options)
        table = self._to_duckdb_relation(expr, **options).to_arrow_table()
        return table.cast(_arrow_schema(expr, table.schema))

    def to_pyarrow_batches(
        self, expr: Any, /, *, chunk_size: int = 1_000_000, **options: Any
    ) -> Any:
        table = expr.as_table()
        reader = self._to_duckdb_relation(table, **options).to_arrow_reader(chunk_size)
        schema = _arrow_schema(table, reader.schema)
        return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in reader))

    def to_polars(self, expr: Any, /, **options: Any) -> Any:
        # Polars has no geometry.
        if isinstance(expr, ibis.Table):
            shapes = {name: expr[name].as_binary() for name in expr.schema().geospatial}
            expr = expr.mutate(**shapes) if shapes else expr
        elif expr.type().is_geospatial():
            expr = expr.as_binary().name(expr.get_name())
        return super().to_polars(expr, **options)

    def create_table(
        self,
        name: str,
        /,
        obj: Any = None,
        *,
        schema: Any = None,
        database: Any = None,
        temp: bool = False,
        overwrite: bool = False,
    ) -> Any:
        """Create a table, as Ibis does, but in one statement and with each column's CRS."""
        if obj is None and (schema is None or not ibis.schema(schema).geospatial):
            return super().create_table(
                name, schema=schema, database=database, temp=temp, overwrite=overwrite
            )
        if obj is None:
            obj = self.sql(f"SELECT {self.typed_nulls(ibis.schema(schema))} LIMIT 0")
        table = obj.as_table() if isinstance(obj, ibis.Expr) else ibis.memtable(obj)
        types = ibis.schema(schema) if schema else table.schema()
        if types.null_fields:
            raise ibis.common.exceptions.IbisTypeError(
                f"the columns {types.null_fields} have no type; cast them"
            )
        columns = [
            f"{self._stored(table, column, dtype)} AS {identifier(column)}"
            for column, dtype in types.items()
        ]
        place = self._to_sqlglot_table(database)
        target = sge.table_(name, db=place.db or None, catalog=place.catalog or None, quoted=True)
        self._run_pre_execute_hooks(table)
        self.con.execute(
            f"CREATE {'OR REPLACE' * overwrite} {'TEMP' * temp} TABLE {target.sql(self.dialect)} "
            f"AS SELECT {', '.join(columns)} FROM ({self.compile(table)})"
        )
        return self.table(name, database=("temp", "main") if temp else database)

    def insert(
        self, name: str, /, obj: Any, *, database: Any = None, overwrite: bool = False
    ) -> None:
        """Insert rows, as Ibis does, but overwrite a table whole or not at all."""
        if not overwrite:
            super().insert(name, obj, database=database)
            return
        source = obj if isinstance(obj, ibis.Table) else ibis.memtable(obj)
        self._run_pre_execute_hooks(source)
        catalog, db = self._to_catalog_db_tuple(self._to_sqlglot_table(database))
        query = self._build_insert_from_table(target=name, source=source, db=db, catalog=catalog)
        target = query.this.this.sql(self.dialect)
        columns = ", ".join(identifier(each.name) for each in query.this.expressions)
        # The new rows are set aside first, since they may be computed from the old ones.
        staged = ibis.util.gen_name("new_rows")
        with self._transaction():
            self.con.execute(
                f"CREATE TEMP TABLE {staged} AS SELECT {columns} FROM {target} LIMIT 0"
            )
            self.con.execute(f"INSERT INTO {staged} {query.expression.sql(self.dialect)}")
            self.con.execute(f"TRUNCATE {target}")
            self.con.execute(f"INSERT INTO {target} BY NAME FROM {staged}")
            self.con.execute(f"DROP TABLE {staged}")

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        """A transaction of our own, unless the user has begun one, which a BEGIN would abort."""
        first, second = (self.con.execute("SELECT txid_current()").fetchall() for _ in range(2))
        if first == second:
            yield
            return
        self.con.begin()
        try:
            yield
        except BaseException:
            self.con.rollback()
            raise
        self.con.commit()

    def _build_insert_from_table(self, **arguments: Any) -> Any:
        return super()._build_insert_from_table(**self._labelled_as_target(**arguments))

    def _build_upsert_from_table(self, *, on: str, **arguments: Any) -> Any:
        return super()._build_upsert_from_table(on=on, **self._labelled_as_target(**arguments))

    def _labelled_as_target(self, *, target: str, source: Any, **place: Any) -> dict[str, Any]:
        """Give longitude and latitude whichever of their two names the target's column has."""
        into = self.table(target, database=(place["catalog"], place["db"]))
        stored = self._stored_systems(into, {})
        columns = self._get_columns_to_insert(target=target, source=source, **place)
        labelled = {
            own: _with_crs(source[own], stored[name])
            for own, name in zip(source.columns, columns, strict=False)
            if name in stored and _is_degrees(source[own].type()) and _is_degrees(into[name].type())
        }
        return {"target": target, "source": source.mutate(labelled), **place}

    def typed_nulls(self, schema: Any) -> str:
        """A select list that stands in for a table with this schema."""
        return ", ".join(
            f"{self._cast('NULL', dtype)} AS {identifier(name)}" for name, dtype in schema.items()
        )

    def _stored(self, table: Any, column: str, dtype: Any) -> str:
        if column not in table.columns:
            return self._cast("NULL", dtype)
        # Geometry may have a CRS that Ibis's type can't name, or names otherwise, as OGC:CRS84.
        own = table[column].type()
        if dtype.is_geospatial() and own.is_geospatial() and dtype.srid in (None, own.srid):
            return identifier(column)
        return self._cast(identifier(column), dtype)

    def _cast(self, value: str, dtype: Any) -> str:
        if dtype.is_unknown() or dtype.is_null():
            return value
        return f"CAST({value} AS {self.compiler.type_mapper.to_string(dtype)})"

    def _stored_systems(self, expr: Any, options: Mapping[str, Any]) -> dict[str, str]:
        names = expr.as_table().schema().geospatial
        if not names:
            return {}
        empty = self._to_duckdb_relation(expr, **options).limit(0)
        # ST_CRS reads the type, but gives NULL for NULL.
        systems = empty.aggregate(
            ", ".join(
                f"ST_CRS(coalesce(any_value({identifier(name)}), 'POINT EMPTY'))" for name in names
            )
        ).fetchall()[0]
        return {name: crs for name, crs in zip(names, systems, strict=True) if crs}


def _arrow_schema(table: Any, from_duckdb: Any) -> Any:
    # DuckDB's own GeoArrow fields hold any CRS; Ibis's hold only an EPSG code.
    return pa.schema(
        from_duckdb.field(field.name) if field.name in table.schema().geospatial else field
        for field in table.schema().to_pyarrow()
    )


_opened: list[weakref.ref[Backend]] = []
_fallback: list[Backend] = []


def connect(
    path: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[object] = (),
    exclude: Iterable[str] = (),
    scheduler: Any = None,
    **settings: Any,
) -> Backend:
    """Open an Ibis backend. The arguments are those of `crimedb.connect`.

    As in `ibis.duckdb.connect`, further keywords are DuckDB settings.
    """
    config = {**(config or {}), **settings}
    backend = Backend(
        path, read_only, config, plugins=tuple(plugins), exclude=exclude, scheduler=scheduler
    )
    backend.reconnect()
    return backend


def open_backends() -> list[Backend]:
    """The backends that are still in use, oldest first."""
    backends = []
    for backend in filter(None, (reference() for reference in _opened)):
        try:
            backend.con.cursor().close()
        except duckdb.ConnectionException:
            continue
        backends.append(backend)
    return backends


def default_backend() -> Backend:
    """For expressions that read no stored table: the newest backend, or one in memory."""
    if not open_backends():
        _fallback[:] = [connect()]
    return open_backends()[-1]
