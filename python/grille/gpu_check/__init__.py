"""`python -m grille.gpu_check`: does the GPU route give the right numbers here, and how fast?"""
