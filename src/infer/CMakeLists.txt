grille_layer(infer USES core mask ops io text model LINKS nlohmann_json::nlohmann_json SOURCES
  accuracy.cpp answer_perplexity.cpp answers.cpp blanks.cpp chat.cpp classify.cpp label_prompts.cpp shots.cpp
  cloze.cpp fill.cpp decoder.cpp embed.cpp evaluation.cpp generate.cpp label_head.cpp layer_masks.cpp passes.cpp
  perplexity.cpp prefill.cpp prefix_walk.cpp prompt.cpp runs.cpp sampler.cpp score.cpp shared_passes.cpp tag.cpp task_files.cpp tasks.cpp)
