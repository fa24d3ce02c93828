#include "formats/hf/families.h"

namespace caravan {
namespace {

constexpr HfFamily hf_family_table[] = {
    {"llama", "llama", R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": null,
       "head_dim": null, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "attention_bias": false, "mlp_bias": false})"},
    {"mistral", "llama", R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
       "head_dim": null, "max_position_embeddings": 131072, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "sliding_window": 4096, "layer_types": null})"},
    {"mixtral", "llama", R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
       "head_dim": null, "max_position_embeddings": 131072, "rms_norm_eps": 1e-5,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 1000000,
       "sliding_window": null, "num_local_experts": 8, "num_experts": null,
       "num_experts_per_tok": 2})"},
    {"qwen2", "qwen2", R"({
       "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
       "head_dim": null, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
       "layer_types": null})",
     "{}", R"(["attn_q", "attn_k", "attn_v"])"},
    {"qwen3", "qwen3", R"({
       "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
       "head_dim": 128, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
       "layer_types": null, "attention_bias": false})"},
    {"qwen3_moe", "qwen3moe", R"({
       "vocab_size": 151936, "hidden_size": 2048, "moe_intermediate_size": 768,
       "num_hidden_layers": 24, "num_attention_heads": 32, "num_key_value_heads": 4,
       "head_dim": null, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "use_sliding_window": false, "sliding_window": 4096,
       "num_local_experts": 128, "num_experts": null, "num_experts_per_tok": 8,
       "norm_topk_prob": false, "attention_bias": false})",
     R"({"decoder_sparse_step": 1, "mlp_only_layers": []})"},
    {"gemma2", "gemma2", R"({
       "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
       "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
       "head_dim": 256, "max_position_embeddings": 8192, "rms_norm_eps": 1e-6,
       "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true, "rope_theta": 10000,
       "sliding_window": 4096, "sliding_window_pattern": 2, "layer_types": null,
       "query_pre_attn_scalar": 256, "attn_logit_softcapping": 50,
       "final_logit_softcapping": 30, "attention_bias": false})"},
    {"gemma3_text", "gemma3", R"({
       "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
       "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
       "head_dim": 256, "max_position_embeddings": 131072, "rms_norm_eps": 1e-6,
       "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true,
       "rope_theta": 1000000, "rope_local_base_freq": 10000,
       "sliding_window": 4096, "sliding_window_pattern": 6, "layer_types": null,
       "query_pre_attn_scalar": 256, "final_logit_softcapping": null, "attention_bias": false})"},
    {"phi3", "phi3", R"({
       "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": null,
       "head_dim": null, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5,
       "hidden_act": "silu", "tie_word_embeddings": false, "rope_theta": 10000,
       "original_max_position_embeddings": 4096, "sliding_window": null})"},
    {"gpt_neox", "gptneox", R"({
       "vocab_size": 50432, "hidden_size": 6144, "intermediate_size": 24576,
       "num_hidden_layers": 44, "num_attention_heads": 64, "max_position_embeddings": 2048,
       "layer_norm_eps": 1e-5, "hidden_act": "gelu", "tie_word_embeddings": false,
       "rotary_emb_base": 10000, "rotary_pct": 0.25, "use_parallel_residual": true,
       "attention_bias": true})",
     "{}", R"(["attn_norm", "ffn_norm", "ffn_up", "ffn_down", "output_norm"])"},
    {"gpt2", "gpt2", R"({
       "vocab_size": 50257, "n_embd": 768, "n_inner": null, "n_layer": 12, "n_head": 12,
       "n_positions": 1024, "hidden_size": null, "num_hidden_layers": null,
       "num_attention_heads": null, "max_position_embeddings": null,
       "layer_norm_epsilon": 1e-5, "activation_function": "gelu_new", "tie_word_embeddings": true,
       "scale_attn_weights": true})",
     R"({"scale_attn_by_inverse_layer_idx": false, "add_cross_attention": false})",
     R"(["attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm", "ffn_up",
         "ffn_down", "output_norm"])"},
    {"gpt_oss", "gpt-oss", R"({
       "vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880,
       "num_hidden_layers": 36, "num_attention_heads": 64, "num_key_value_heads": 8,
       "head_dim": 64, "max_position_embeddings": 131072, "rms_norm_eps": 1e-5,
       "tie_word_embeddings": false, "rope_theta": 150000,
       "rope_parameters": {"rope_type": "yarn", "factor": 32, "truncate": false,
                           "original_max_position_embeddings": 4096},
       "sliding_window": 128, "sliding_window_pattern": 2, "layer_types": null,
       "num_local_experts": 128, "num_experts_per_tok": 4, "swiglu_limit": 7,
       "attention_bias": true})",
     R"({"swiglu_alpha": 1.702})",
     R"(["ffn_gate_inp", "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"])"},
    {"smollm3", "smollm3", R"({
       "vocab_size": 128256, "hidden_size": 2048, "intermediate_size": 11008,
       "num_hidden_layers": 36, "num_attention_heads": 16, "num_key_value_heads": 4,
       "head_dim": null, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
       "hidden_act": "silu", "tie_word_embeddings": true, "rope_theta": 2000000,
       "no_rope_layers": null, "attention_bias": false, "mlp_bias": false})",
     R"({"no_rope_layer_interval": 4, "use_sliding_window": false})"},
};

}  // namespace

std::span<const HfFamily> hf_families() { return hf_family_table; }

}  // namespace caravan
