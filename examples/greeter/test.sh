#!/bin/sh
set -eu
# shellcheck source-path=SCRIPTDIR
. ./greeter.sh

[ "$(say_hi)" = "Hello, world!" ]
[ "$(say_hi team)" = "Hello, team!" ]
echo "The greeter greets."
