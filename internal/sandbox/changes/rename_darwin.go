package changes

import "golang.org/x/sys/unix"

type renameFlag = uint32

const noReplaceFlag, exchangeFlag = unix.RENAME_EXCL, unix.RENAME_SWAP

var renameAt = unix.RenameatxNp
