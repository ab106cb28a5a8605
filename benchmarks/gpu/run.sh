#!/bin/sh
# Checks and times the catalogues of a folder that gpu_folder.py has prepared.
# It needs nvcc, its host compiler, and a driver.
#
# usage: [STEPS=50] [CONTENDERS="fused unfused modcc"] [ARCH=native] run.sh [CVS]...
set -eu
cd "$(dirname "$0")"
sizes=${*:-1000 10000 100000 1000000 10000000}
steps=${STEPS:-50}
contenders=${CONTENDERS:-fused unfused modcc}

[ -f stand_in ] || nvcc -std=c++20 -O1 -cudart none stand_in.cc -ldl -o stand_in
for case in cases/*/; do
  [ -d "$case" ] && [ "${contenders#*modcc}" != "$contenders" ] || continue
  [ -f "$case/modcc.so" ] || nvcc -std=c++20 -O3 -arch="${ARCH:-native}" -shared \
    -Xcompiler -fPIC -DNDEBUG -DSTANDALONE -DARB_CUDA -DARB_GPU_ENABLED -Iinclude \
    "$case"/modcc/*.cpp "$case"/modcc/*.cu -o "$case/modcc.so"
done

for model in models/*.cell; do
  echo "$model"
  ./stand_in agree "$model" 53 8 models/catalogue.so
done

for case in cases/*/; do
  [ -d "$case" ] || continue
  echo "$case"
  for other in $contenders; do
    ./stand_in agree "$case/model.cell" 1000 8 "$case/fused.so" "$case/$other.so"
  done
  printf '%10s' CVs
  printf ' %12s' $contenders
  echo '  (microseconds per step)'
  for size in $sizes; do
    ./stand_in time "$case/model.cell" "$size" "$steps" \
      $(printf "$case/%s.so " $contenders)
  done
done
