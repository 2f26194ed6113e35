name: spark-remote doctor
description: Check that remote machines are the right ones, reachable, least-privileged and healthy
inputs:
  key:
    description: The text of an SSH private key, from a secret
    required: true
  home:
    description: The folder of targets and pins in your repository
    default: ci/remote
  targets:
    description: Names of targets, with spaces between them. With no names and no tags, all are checked
    default: ""
  tags:
    description: Tags that select targets, with spaces between them
    default: ""
  strict:
    description: Whether warnings fail, as true or false
    default: "false"
  junit:
    description: Where to write the JUnit report
    default: doctor.xml
runs:
  using: composite
  steps:
    # The key is not in this step's environment.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action.sh" install'
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action.sh" doctor'
      env:
        INPUT_KEY: ${{ inputs.key }}
        INPUT_HOME: ${{ inputs.home }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_JUNIT: ${{ inputs.junit }}
