#!/bin/sh

say_hi() {
  echo "Hello, ${1:-world}!"
}
