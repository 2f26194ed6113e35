package changes

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// sharedWithOneUser is the ACL after chmod 600 and setfacl -m u:33:rw.
func sharedWithOneUser() []byte { return aclWithOwner(6) }

func aclWithOwner(rights uint16) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range []struct {
		Tag, Rights uint16
		ID          int32
	}{{1, rights, -1}, {2, 6, 33}, {4, 0, -1}, {16, 6, -1}, {32, 0, -1}} {
		acl, _ = binary.Append(acl, binary.LittleEndian, e)
	}
	return acl
}

func TestApplyKeepsACLsAndGroups(t *testing.T) {
	copied := prepare(t, layout{"data": "old", "plain": "old", "shared": "/"})
	at := func(name string) string { return filepath.Join(copied.Source, name) }
	must(t, unix.Setxattr(at("data"), accessACL, sharedWithOneUser(), 0))
	must(t, unix.Setxattr(at("shared"), defaultACL, sharedWithOneUser(), 0))
	must(t, unix.Setxattr(at("."), defaultACL, aclWithOwner(7), 0)) // or only root could enter a new folder
	group := os.Getegid()
	if groups, _ := os.Getgroups(); os.Geteuid() == 0 {
		group = 33
	} else if len(groups) > 0 {
		group = groups[len(groups)-1]
	}
	must(t, os.Chown(at("data"), -1, group))
	layout{"data": "new", "plain": "new", "shared": "/", "shared/added": "new"}.become(t, copied.Dir)
	must(t, diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir()))

	root, err := os.OpenRoot(copied.Source)
	must(t, err)
	defer root.Close()
	for name, want := range map[string][]byte{"data": sharedWithOneUser(), "shared/added": sharedWithOneUser(), "plain": nil} {
		if got, err := readACL(root, name, accessACL); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has the ACL %x (%v)", name, got, err)
		}
	}
	if info, _ := os.Stat(at("data")); int(info.Sys().(*syscall.Stat_t).Gid) != group {
		t.Error("the group is lost")
	}
}
