#include "data/parquet_writer.h"

#include <arrow/io/memory.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/api/writer.h>

namespace tvla {
namespace {

using Form = ParquetColumn::Form;
using parquet::LogicalType;
using parquet::Repetition;
using parquet::Type;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

NodePtr leaf_node(const std::string& name, const ParquetColumn& column) {
  constexpr std::array kTypes = {Type::INT64, Type::FLOAT, Type::DOUBLE, Type::BYTE_ARRAY};  // as in `values`
  const Type::type type = kTypes.at(column.values.index());
  const bool is_text = type == Type::BYTE_ARRAY && column.form != Form::image;
  return PrimitiveNode::Make(name, Repetition::REQUIRED, is_text ? LogicalType::String() : LogicalType::None(), type);
}

NodePtr column_node(const ParquetColumn& column) {
  if (column.form == Form::scalar) return leaf_node(column.name, column);
  if (column.form == Form::list) {
    const NodePtr list = GroupNode::Make("list", Repetition::REPEATED, {leaf_node("element", column)});
    return GroupNode::Make(column.name, Repetition::REQUIRED, {list}, LogicalType::List());
  }
  const NodePtr path = PrimitiveNode::Make("path", Repetition::OPTIONAL, LogicalType::String(), Type::BYTE_ARRAY);
  return GroupNode::Make(column.name, Repetition::REQUIRED, {leaf_node("bytes", column), path});
}

template <typename Writer>
void write_values(parquet::RowGroupWriter& group, const ParquetColumn& column,
                  const std::vector<typename Writer::T>& values) {
  const auto count = std::ssize(values);
  const std::vector<std::int16_t> definitions(count, 1);
  std::vector<std::int16_t> repetitions(count, 1);
  for (std::int64_t i = 0; i < count; i += column.width) repetitions[i] = 0;
  static_cast<Writer*>(group.NextColumn())->WriteBatch(count, definitions.data(), repetitions.data(), values.data());
  if (column.form != Form::image) return;
  const std::vector<std::int16_t> null_paths(count, 0);
  static_cast<Writer*>(group.NextColumn())->WriteBatch(count, null_paths.data(), nullptr, nullptr);
}

void write_column(parquet::RowGroupWriter& group, const ParquetColumn& column) {
  if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&column.values)) {
    write_values<parquet::Int64Writer>(group, column, *integers);
  } else if (const auto* floats = std::get_if<std::vector<float>>(&column.values)) {
    write_values<parquet::FloatWriter>(group, column, *floats);
  } else if (const auto* doubles = std::get_if<std::vector<double>>(&column.values)) {
    write_values<parquet::DoubleWriter>(group, column, *doubles);
  } else {
    std::vector<parquet::ByteArray> views;
    for (const std::string_view text : std::get<std::vector<std::string>>(column.values)) views.emplace_back(text);
    write_values<parquet::ByteArrayWriter>(group, column, views);
  }
}

}  // namespace

void write_parquet(const fs::path& path, std::span<const RowGroup> groups,
                   const std::map<std::string, std::string>& metadata) {
  parquet::schema::NodeVector fields;
  std::ranges::transform(groups.front(), std::back_inserter(fields), column_node);
  const auto schema = std::static_pointer_cast<GroupNode>(GroupNode::Make("schema", Repetition::REQUIRED, fields));
  const auto pairs = std::make_shared<arrow::KeyValueMetadata>();
  for (const auto& [key, value] : metadata) pairs->Append(key, value);
  // Encoded images and measured floats neither repeat nor compress.
  const auto properties = parquet::WriterProperties::Builder().disable_dictionary()->disable_statistics()->build();

  PARQUET_ASSIGN_OR_THROW(const auto sink, arrow::io::BufferOutputStream::Create());
  const auto file = parquet::ParquetFileWriter::Open(sink, schema, properties, pairs);
  for (const RowGroup& columns : groups) {
    parquet::RowGroupWriter* const group = file->AppendRowGroup();
    for (const ParquetColumn& column : columns) write_column(*group, column);
  }
  file->Close();
  PARQUET_ASSIGN_OR_THROW(const auto bytes, sink->Finish());
  write_file(path, std::string_view(*bytes));
}

}  // namespace tvla
