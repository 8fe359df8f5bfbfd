#!/bin/sh
# Generates two graphs in the folder $1, and runs the four core algorithms on 2 ranks.
set -eu
mkdir -p "$1"
cd "$1"

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show bsp generate social --scale 16 -o people.csv -n 2
show bsp run label-propagation people.csv --undirected -o communities.csv -n 2
show bsp summarize people.csv --undirected --vertices communities.csv --by label -n 2
show bsp run tunkrank people.csv --undirected -n 2
show bsp generate road --scale 16 -o roads.bsp -n 2
show bsp run bellman-ford roads.bsp --source 1 -n 2
printf '\nThe files are in %s\n' "$1"
