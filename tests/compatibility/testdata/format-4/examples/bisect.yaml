# orchestrator bisect plans/examples/bisect.yaml --var tag --values plans/examples/nightlies.txt
# Thirty made-up nightly builds of the simulator. It is slower from the 19th on, and the 14th to the 16th do not build.
version: 1
name: nightlies
vars: {tag: nightly-30}
arms:
  - name: server
    build:
      - sh
      - -ec
      - |
        case ${tag} in
          nightly-1[4-6]) echo "error: ${tag} does not compile"; exit 1 ;;
          nightly-19 | nightly-[23]?) echo 52ms > ttft ;;
          *) echo 40ms > ttft ;;
        esac
    command:
      - sh
      - -c
      - exec "${orchestrator}" sim --port ${port} --ttft $(cat "${build}/ttft") --launch-noise 2%
placement: {gpus: 0}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 4}}
    requests: 8
    concurrency: 4
    primary_metric: ttft
