grille_layer(report USES core mask io infer train audit study LINKS PNG::PNG nlohmann_json::nlohmann_json SOURCES
  audit_html.cpp audit_json.cpp audit_text.cpp chart.cpp classification.cpp console.cpp evaluation.cpp html.cpp mask_check.cpp mask_check_json.cpp mask_image.cpp
  mask_text.cpp study_costs.cpp study_differences.cpp study_html.cpp study_json.cpp study_text.cpp preview.cpp ranking.cpp table.cpp tagging.cpp training.cpp)
