grille_layer(report USES core mask io infer train audit LINKS PNG::PNG nlohmann_json::nlohmann_json SOURCES
  audit_html.cpp audit_json.cpp audit_text.cpp classification.cpp console.cpp evaluation.cpp html.cpp mask_check.cpp mask_image.cpp
  mask_text.cpp table.cpp training.cpp)
