#!/bin/bash
# The file must be in the image's WORKDIR and hold its ENV, and the server must have outlived the agent.
if [[ $(cat /app/greeting.txt) == hello && $(curl -s http://127.0.0.1:8719/greeting.txt) == hello ]]; then
  echo 1 >/logs/verifier/reward.txt
else
  echo 0 >/logs/verifier/reward.txt
fi
