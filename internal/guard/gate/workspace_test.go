package gate

import (
	"os"
	"testing"
)

func TestAStrayGitFolderDoesNotWidenTheWorkspace(t *testing.T) {
	d := newDesk(t)
	root := t.TempDir()
	for _, folder := range []string{"", "/users/me", "/temp", "/temp/clone"} {
		d.must(os.MkdirAll(root+folder+"/.git", 0o700))
	}
	d.must(os.Symlink("users/me", root+"/home-link"))
	t.Setenv("HOME", root+"/home-link")
	t.Setenv("TMPDIR", root+"/temp")
	for _, test := range []struct{ name, dir, want string }{
		{"in a checkout", d.work + "/src", d.work},
		{"in a checkout in the temp folder", root + "/temp/clone/src", root + "/temp/clone"},
		{"below the temp folder", root + "/temp/job", root + "/temp/job"},
		{"below the home", root + "/users/me/notes", root + "/users/me/notes"},
		{"below a link to the home", root + "/home-link/notes", root + "/home-link/notes"},
		{"beside the home", root + "/users/other", root + "/users/other"},
	} {
		if got := Checkout(test.dir); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}
