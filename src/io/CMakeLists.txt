grille_layer(io
  SOURCES descriptor.cpp file.cpp json_file.cpp message.cpp model_files.cpp placeholder.cpp
  USES core
  LINKS nlohmann_json::nlohmann_json ICU::uc)
