#include "program/builder.h"

#include <algorithm>

namespace caravan {

ProgramBuilder::ProgramBuilder(TensorLookup lookup, bool quantize_activations)
    : lookup_(std::move(lookup)), quantize_activations_(quantize_activations) {
  program_.boundaries.push_back({0, Reach::own});
}

AxisId ProgramBuilder::axis(Axis axis) {
  program_.axes.push_back(std::move(axis));
  return static_cast<AxisId>(program_.axes.size() - 1);
}

void ProgramBuilder::enter_layer(std::optional<uint32_t> layer) {
  prefix_ = layer ? fmt::format("blk.{}.", *layer) : "";
  const auto start = static_cast<uint32_t>(program_.operations.size());
  if (start == program_.boundaries.back().operation) return;
  program_.boundaries.push_back({start, values_.front().floats_whole ? Reach::all : Reach::own});
}

Value ProgramBuilder::embed(AxisId width, uint32_t vocabulary_size, float scale,
                            uint32_t positions) {
  Embedding& embedding = program_.embedding;
  embedding = {"token_embd.weight", scale, positions == 0 ? "" : "position_embd.weight",
               new_buffer("residual", width, Storage::floats, Reach::own)};
  lookup_({embedding.tokens, vocabulary_size, program_[width].length});
  if (positions != 0) lookup_({embedding.positions, positions, program_[width].length});
  return new_value(embedding.output);
}

Value ProgramBuilder::rms_norm(Value input, std::string_view name, float epsilon) {
  const Forms source = forms(input);
  const Reach reach = source.floats_whole ? Reach::all : Reach::own;
  const Weigh weigh{.input = *source.floats,
                    .weights = *vector(fmt::format("{}.weight", name), source.axis, reach),
                    .reach = reach,
                    .output = new_buffer(name, source.axis, Storage::floats, reach),
                    .squares = new_buffer("squares", source.axis, Storage::scalars, Reach::all)};
  emit(weigh);
  const Value result = new_value(weigh.output);
  forms(result).squares = weigh.squares;
  forms(result).epsilon = epsilon;
  return result;
}

Value ProgramBuilder::layer_norm(Value input, std::string_view name, float epsilon) {
  const AxisId width = forms(input).axis;
  const LayerNorm norm{.input = whole_floats(input),
                       .weights = *vector(fmt::format("{}.weight", name), width, Reach::all),
                       .bias = *vector(fmt::format("{}.bias", name), width, Reach::all),
                       .epsilon = epsilon,
                       .output = new_buffer(name, width, Storage::floats, Reach::all)};
  emit(norm);
  return new_value(norm.output);
}

Value ProgramBuilder::linear(Value input, std::string_view name, AxisId rows) {
  return project(product(input, operand(name, rows, forms(input).axis)),
                 program_[rows].head_size != 0 ? Storage::rows : Storage::floats);
}

void ProgramBuilder::add(Value residual, Value term) {
  auto* last = std::get_if<Project>(&program_.operations.back());
  ensure(last != nullptr && last->output == forms(term).floats,
         "a residual takes the latest result");
  last->output = *forms(residual).floats;
  last->accumulate = true;
  program_.buffers.pop_back();
  forms(residual).floats_whole = false;
}

void ProgramBuilder::add_normalized(Value residual, Value term, std::string_view name,
                                    float epsilon) {
  // The norm needs all of the term. If each node then keeps the whole residual too, the next norm
  // needs no exchange, and the layer has no more of them than any other.
  whole_floats(term);
  const Value normalized = rms_norm(term, name, epsilon);
  const BufferId weighed = whole_floats(normalized);
  emit(AddScaled{weighed, *forms(normalized).factors, whole_floats(residual)});
}

Value ProgramBuilder::rotary_angles(std::vector<float> frequencies, float factor) {
  const BufferId angles =
      new_buffer("angles", plain_axis(2 * frequencies.size()), Storage::rows, Reach::all);
  insert_operation(program_, program_.prologue().end,
                   RotaryAngles{std::move(frequencies), factor, angles});
  return new_value(angles);
}

void ProgramBuilder::normalize_heads(Value heads, std::string_view name, float epsilon) {
  const AxisId head = plain_axis(program_[forms(heads).axis].head_size);
  emit(NormalizeHeads{*forms(heads).floats,
                      *vector(fmt::format("{}.weight", name), head, Reach::all), epsilon});
}

void ProgramBuilder::rotate(Value heads, Value angles) {
  emit(Rotate{*forms(heads).floats, *forms(angles).floats});
}

Value ProgramBuilder::attention(Value queries, Value keys, Value values,
                                const AttentionOptions& options) {
  auto& windows = program_.windows;
  const auto pool =
      static_cast<uint32_t>(std::ranges::find(windows, options.window) - windows.begin());
  if (pool == windows.size()) windows.push_back(options.window);

  const AxisId heads = forms(queries).axis;
  Attend attend{.queries = *forms(queries).floats,
                .keys = *forms(keys).floats,
                .values = *forms(values).floats,
                .page_pool = pool,
                .scale = options.scale,
                .soft_cap = options.soft_cap,
                .output = new_buffer("attention", heads, Storage::floats, Reach::own)};
  if (options.sinks) {
    attend.sinks = vector("attn_sinks.weight", plain_axis(program_[heads].heads()), Reach::all);
  }
  emit(attend);
  return new_value(attend.output);
}

Value ProgramBuilder::feed_forward(Value input, const FeedForwardOptions& options) {
  return hidden_layers(input, options, std::nullopt);
}

Value ProgramBuilder::experts(Value input, const FeedForwardOptions& options,
                              const ExpertOptions& mixture) {
  // Every node routes, from floats: a rounding that changes an expert changes too much.
  Operand router = operand("ffn_gate_inp", mixture.experts, forms(input).axis, Reach::all);
  router.quantized = false;
  const Value scores = project(product(input, router), Storage::rows);
  const BufferId routing =
      new_buffer("routing", mixture.experts, Storage::routing, Reach::all, mixture.active);
  emit(Route{*forms(scores).floats, mixture.normalize, routing});
  return hidden_layers(input, options, routing);
}

Program ProgramBuilder::logits(Value input, AxisId vocabulary, bool tied, float soft_cap) {
  Project output =
      product(input, operand(tied ? "token_embd" : "output", vocabulary, forms(input).axis));
  output.activation = soft_cap == 0 ? Activation::none : Activation::soft_cap;
  output.limit = soft_cap;
  program_.logits = *forms(project(output, Storage::rows)).floats;
  program_.hidden = {*forms(input).floats, forms(input).factors};
  drop_unwanted_tokens(program_);
  return std::move(program_);
}

Value ProgramBuilder::hidden_layers(Value input, const FeedForwardOptions& options,
                                    std::optional<BufferId> routing) {
  const AxisId width = forms(input).axis;
  const uint32_t matrices = routing ? program_.axis_of(*routing).length : 1;
  const uint32_t slots = routing ? buffer(*routing).rows_per_token : 1;
  const auto matrix = [&](std::string_view role, AxisId rows, AxisId columns) {
    return operand(fmt::format("ffn_{}{}", role, routing ? "_exps" : ""), rows, columns, Reach::own,
                   matrices);
  };
  const auto dispatch = [&](BufferId tokens) {
    const Buffer source = buffer(tokens);
    const BufferId copies = new_buffer("slots", source.axis, source.storage, Reach::all, slots);
    emit(Dispatch{tokens, *routing, copies});
    return copies;
  };

  Project inner = product(input, matrix(options.gated ? "gate" : "up", options.hidden, width));
  if (options.gated) inner.up = product(input, matrix("up", options.hidden, width)).linear;
  inner.activation = options.activation;
  inner.limit = options.limit;
  inner.routing = routing;
  if (routing) {
    const bool one_input = inner.up && inner.up->input == inner.linear.input;
    inner.linear.input = dispatch(inner.linear.input);
    if (inner.up) inner.up->input = one_input ? inner.linear.input : dispatch(inner.up->input);
    if (inner.factors) inner.factors = dispatch(*inner.factors);
  }
  const Operand down = matrix("down", width, options.hidden);
  // Quantizing as they are made spares the hidden values a buffer of floats.
  const bool quantized = down.quantized && !down.order;
  const Value hidden = project(inner, quantized ? Storage::quantized : Storage::floats, slots);

  Project outer = product(hidden, down);
  outer.routing = routing;
  return project(outer, Storage::floats);
}

Value ProgramBuilder::new_value(BufferId id) {
  Forms value{.axis = buffer(id).axis};
  if (buffer(id).storage == Storage::quantized) {
    value.quantized = id;
    make_whole(value, id, false);
  } else {
    value.floats = id;
    value.floats_whole = buffer(id).reach == Reach::all;
  }
  values_.push_back(value);
  return static_cast<Value>(values_.size() - 1);
}

BufferId ProgramBuilder::new_buffer(std::string_view name, AxisId axis, Storage storage,
                                    Reach reach, uint32_t rows_per_token) {
  program_.buffers.push_back({prefix_ + std::string(name), axis, storage, reach, rows_per_token});
  return static_cast<BufferId>(program_.buffers.size() - 1);
}

AxisId ProgramBuilder::plain_axis(uint32_t length) {
  const auto [entry, is_new] = plain_axes_.try_emplace(length);
  if (is_new) entry->second = axis({fmt::format("{} values", length), length});
  return entry->second;
}

WeightId ProgramBuilder::add_weight(Weight weight) {
  weight.layer = program_.boundaries.size() - 1;
  program_.weights.push_back(std::move(weight));
  return static_cast<WeightId>(program_.weights.size() - 1);
}

std::optional<WeightId> ProgramBuilder::vector(const std::string& name, AxisId axis, Reach reach,
                                               bool required, uint32_t matrices) {
  if (!lookup_({prefix_ + name, 1, program_[axis].length, matrices, required})) return std::nullopt;
  return add_weight({prefix_ + name, WeightType::f32, axis, reach, 0, matrices});
}

ProgramBuilder::Operand ProgramBuilder::operand(std::string_view name, AxisId rows, AxisId columns,
                                                Reach reach, uint32_t matrices) {
  const TensorRequest request{fmt::format("{}{}.weight", prefix_, name), program_[rows].length,
                              program_[columns].length, matrices};
  const WeightType type = *lookup_(request);
  const WeightId matrix = add_weight({request.name, type, rows, reach, request.columns, matrices});
  return {matrix, vector(fmt::format("{}.bias", name), rows, reach, false, matrices),
          quantize_activations_ && info(type).quantized(),
          vector(fmt::format("{}.order", name), columns, Reach::all, false)};
}

// A pending norm's sums of squares travel with the first form that is gathered.
void ProgramBuilder::make_whole(Forms& value, BufferId id, bool already_whole) {
  const bool needs_factors = value.squares && !value.factors;
  buffer(id).reach = Reach::all;
  if (!already_whole) {
    emit(needs_factors ? Gather{{id, *value.squares}} : Gather{{id}});
  }
  if (needs_factors) {
    value.factors = new_buffer("1/rms", plain_axis(1), Storage::scalars, Reach::all);
    emit(InverseRms{*value.squares, value.epsilon, *value.factors});
  }
}

BufferId ProgramBuilder::whole_floats(Value value) {
  Forms& known = forms(value);
  make_whole(known, *known.floats, known.floats_whole);
  known.floats_whole = true;
  return *known.floats;
}

BufferId ProgramBuilder::input_for(Value value, const Operand& operand) {
  if (operand.order) {
    const BufferId source = whole_floats(value);
    const BufferId reordered = new_buffer("reordered", forms(value).axis, Storage::floats,
                                          Reach::all, buffer(source).rows_per_token);
    emit(Reorder{source, *operand.order, reordered});
    value = new_value(reordered);
  }
  if (!operand.quantized) return whole_floats(value);

  Forms& known = forms(value);
  if (!known.quantized) {
    known.quantized = new_buffer("quantized", known.axis, Storage::quantized, Reach::all,
                                 buffer(*known.floats).rows_per_token);
    emit(Quantize{*known.floats, known.floats_whole ? Reach::all : Reach::own, *known.quantized});
    make_whole(known, *known.quantized, known.floats_whole);
  }
  return *known.quantized;
}

Project ProgramBuilder::product(Value input, const Operand& operand) {
  const BufferId source = input_for(input, operand);
  return {.linear = {source, operand.matrix, operand.bias}, .factors = forms(input).factors};
}

Value ProgramBuilder::project(Project operation, Storage storage, uint32_t rows_per_token) {
  const Weight& matrix = program_[operation.linear.matrix];
  operation.output = new_buffer("product", matrix.axis, storage, matrix.reach, rows_per_token);
  emit(operation);
  return new_value(operation.output);
}

}  // namespace caravan
