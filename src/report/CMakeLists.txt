grille_layer(report USES core mask infer LINKS PNG::PNG nlohmann_json::nlohmann_json SOURCES
  classification.cpp console.cpp mask_check.cpp mask_image.cpp mask_text.cpp)
