package changes

import "golang.org/x/sys/unix"

type renameFlag = uint

const noReplaceFlag, exchangeFlag = unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE

var renameAt = unix.Renameat2
