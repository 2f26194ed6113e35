package gate

import (
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Checkout returns the workspace of an agent that was started in the absolute folder dir: the nearest git checkout
// that holds dir, or else dir. The search stops below the home and the temp folders. They hold the files of many
// programs, so a stray .git must not make all of one the workspace.
func Checkout(dir string) string {
	shared := sharedFolders()
	for folder := filepath.Clean(dir); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err != nil {
			continue
		}
		resolved, _ := new(scope).resolve(filepath.ToSlash(folder))
		if slices.ContainsFunc(shared, func(inner string) bool { return belowAny([]string{resolved}, inner) }) {
			break
		}
		return folder
	}
	return dir
}

// sharedFolders returns the home and the temp folders, resolved.
func sharedFolders() []string {
	folders := []string{userHome(), tempFolder(), "/tmp", "/var/tmp", "/dev/shm"}
	for i, folder := range folders {
		folders[i], _ = new(scope).resolve(folder)
	}
	return folders
}

// tempFolder returns the folder that $TMPDIR names, or the system's default.
func tempFolder() string {
	if folder := os.TempDir(); filepath.IsAbs(folder) {
		return path.Clean(filepath.ToSlash(folder))
	}
	return "/tmp"
}
