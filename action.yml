name: orchestrator
description: Runs an A/B benchmark of LLM servers, fails the job on a regression, and reports on the pull request.
branding: {icon: activity, color: blue}

inputs:
  plan:
    description: The plan's file.
    required: true
  set:
    description: Values for the plan's variables, one NAME=VALUE on each line.
  labels:
    description: Labels for the experiment, one NAME=VALUE on each line.
  args:
    description: Further flags of `orchestrator submit`, quoted as in a shell. Nothing in them is expanded.
  allow-inconclusive:
    description: Whether the job succeeds when the verdict is inconclusive.
    default: "false"
  controller:
    description: The controller's host:port. Without one, the plan runs on the runner.
  token:
    description: A token of the controller.
  binary:
    description: An `orchestrator` that the runner already has. Without one, the action sets up Go and builds its own.
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  comment-key:
    description: Tells apart the jobs that run the same plan, as in a matrix. Each plan and key has one comment.
  github-token:
    description: Writes the comment. It needs the permission `pull-requests write`.
    default: ${{ github.token }}
  bot:
    description: The login of the app that github-token belongs to. A person's token needs none.
    default: github-actions[bot]

outputs:
  verdict:
    description: pass, regress, inconclusive, invalid, none for a plan without gates, or error if there is no result.
    value: ${{ steps.finish.outputs.verdict }}
  recommended:
    description: true if a candidate is better, with nothing against it.
    value: ${{ steps.finish.outputs.recommended }}
  id:
    description: The experiment's id.
    value: ${{ steps.finish.outputs.id }}
  results:
    description: The folder with the reports and the bundle.
    value: ${{ steps.begin.outputs.results }}

# Inputs reach a script only through env, since the runner would paste an expression into the script's own text.
runs:
  using: composite
  steps:
    - name: Withdraw the last result
      id: begin
      shell: bash
      run: python3 -B "$GITHUB_ACTION_PATH/deploy/ci/github.py" begin
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_BOT: ${{ inputs.bot }}

    - if: inputs.binary == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - name: Build orchestrator
      id: build
      if: inputs.binary == ''
      shell: bash
      # The runner's copy of an action is no git checkout, so the build is told its version.
      run: |
        cd "$GITHUB_ACTION_PATH"
        go build -trimpath -ldflags "-X $(go list -m)/internal/system/version.release=$VERSION" \
          -o "$RUNNER_TEMP/orchestrator-bin/" ./cmd/orchestrator
        echo "$RUNNER_TEMP/orchestrator-bin" >> "$GITHUB_PATH"
      env:
        CGO_ENABLED: "0"
        VERSION: ${{ github.action_ref }}

    - name: Run the plan
      id: submit
      shell: bash
      # With exec, the signal of a cancelled job reaches the command, which then cancels the experiment.
      run: exec python3 -B "$GITHUB_ACTION_PATH/deploy/ci/github.py" submit
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_ALLOW_INCONCLUSIVE: ${{ inputs.allow-inconclusive }}
        INPUT_CONTROLLER: ${{ inputs.controller }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_RESULTS: ${{ steps.begin.outputs.results }}

    - name: Report
      id: finish
      if: always()
      shell: bash
      run: python3 -B "$GITHUB_ACTION_PATH/deploy/ci/github.py" finish
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_BOT: ${{ inputs.bot }}
        INPUT_RESULTS: ${{ steps.begin.outputs.results }}
        INPUT_OUTCOME: ${{ steps.submit.outcome }}
