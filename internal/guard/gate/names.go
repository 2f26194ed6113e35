package gate

import (
	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// Patterns match whole elements anywhere in a path, and cover what lies below. Case is ignored, as the usual file
// systems of macOS and Windows ignore it.
var (
	memoryNames = pathname.Split("agents.md claude.md claude.local.md gemini.md memory.md .cursorrules " +
		".windsurfrules copilot-instructions.md")

	besideCredentials = pathname.Split(`.ssh/config .ssh/known_hosts* .ssh/authorized_keys .ssh/allowed_signers
		.aws/config .azure/config .docker/daemon.json .gnupg/*.conf gh/config.yml`)

	accountNames = pathname.Split("etc/sudoers* etc/passwd etc/shadow etc/group etc/pam.d etc/doas.conf")
	diskNames    = pathname.Split("dev/sd* dev/hd* dev/vd* dev/xvd* dev/nvme* dev/mmcblk* dev/disk* dev/rdisk* " +
		"dev/mapper dev/md* dev/mem proc/sysrq-trigger")
)
