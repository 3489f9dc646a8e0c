//! Encodes columns as a Parquet file. Every column may have nulls.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

enum Cells {
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
    Flags(Vec<bool>),
    Texts(Vec<ByteArray>),
}

struct Column {
    name: &'static str,
    /// For each row, 1 if it has a value and 0 for null.
    levels: Vec<i16>,
    values: Cells,
}

/// Some rows of a table. Each method adds a column, from a function of a row.
pub struct RowGroup<'r, R> {
    rows: &'r [R],
    columns: Vec<Column>,
}

impl<'r, R> RowGroup<'r, R> {
    pub fn integer<V: Into<Option<i64>>>(self, name: &'static str, of: impl Fn(&R) -> V) -> Self {
        self.add(name, Cells::Integers, |row| of(row).into())
    }

    pub fn number<V: Into<Option<f64>>>(self, name: &'static str, of: impl Fn(&R) -> V) -> Self {
        self.add(name, Cells::Numbers, |row| of(row).into())
    }

    pub fn flag(self, name: &'static str, of: impl Fn(&R) -> bool) -> Self {
        self.add(name, Cells::Flags, |row| Some(of(row)))
    }

    /// Most texts repeat, so each is spelled once, from a `key` that stands for it.
    pub fn text<K: Copy + Eq + Hash, T: Into<String>>(
        self,
        name: &'static str,
        key: impl Fn(&'r R) -> Option<K>,
        spell: impl Fn(K) -> T,
    ) -> Self {
        let mut known = HashMap::<K, ByteArray>::default();
        let spelled = |key| ByteArray::from(spell(key).into().into_bytes());
        self.add(name, Cells::Texts, |row| key(row).map(|key| known.entry(key).or_insert_with(|| spelled(key)).clone()))
    }

    fn add<V>(mut self, name: &'static str, wrap: fn(Vec<V>) -> Cells, mut of: impl FnMut(&'r R) -> Option<V>) -> Self {
        let (mut levels, mut values) = (Vec::with_capacity(self.rows.len()), Vec::with_capacity(self.rows.len()));
        for row in self.rows {
            let value = of(row);
            levels.push(value.is_some().into());
            values.extend(value);
        }
        self.columns.push(Column { name, levels, values: wrap(values) });
        self
    }
}

/// A group's rows take about 250 bytes each while it is being encoded.
const ROWS_IN_A_GROUP: usize = 1 << 17;

/// The file's bytes. `describe` adds the columns to each group of rows. A file without rows still has the columns.
pub fn encode<R>(
    mut rows: impl Iterator<Item = R>,
    describe: impl for<'r> Fn(RowGroup<'r, R>) -> RowGroup<'r, R>,
) -> Result<Vec<u8>> {
    let columns = describe(RowGroup { rows: &[], columns: Vec::new() }).columns;
    let mut file = SerializedFileWriter::new(Vec::new(), schema(&columns)?, properties(&columns))?;
    loop {
        let rows: Vec<_> = rows.by_ref().take(ROWS_IN_A_GROUP).collect();
        if rows.is_empty() {
            return file.into_inner();
        }
        let mut group = file.next_row_group()?;
        for Column { levels, values, .. } in describe(RowGroup { rows: &rows, columns: Vec::new() }).columns {
            let (Some(mut column), levels) = (group.next_column()?, Some(&levels[..])) else { break };
            match values {
                Cells::Integers(values) => column.typed::<Int64Type>().write_batch(&values, levels, None),
                Cells::Numbers(values) => column.typed::<DoubleType>().write_batch(&values, levels, None),
                Cells::Flags(values) => column.typed::<BoolType>().write_batch(&values, levels, None),
                Cells::Texts(values) => column.typed::<ByteArrayType>().write_batch(&values, levels, None),
            }?;
            column.close()?;
        }
        group.close()?;
    }
}

fn schema(columns: &[Column]) -> Result<Arc<Type>> {
    let field = |column: &Column| {
        let (physical, logical) = match column.values {
            Cells::Integers(_) => (Physical::INT64, None),
            Cells::Numbers(_) => (Physical::DOUBLE, None),
            Cells::Flags(_) => (Physical::BOOLEAN, None),
            Cells::Texts(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(column.name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

/// Ids and times rise in small steps, so integers are stored as differences. Every reader has Snappy.
fn properties(columns: &[Column]) -> Arc<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for column in columns.iter().filter(|column| matches!(column.values, Cells::Integers(_))) {
        properties = properties
            .set_column_dictionary_enabled(column.name.into(), false)
            .set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    Arc::new(properties.build())
}
