package pathname

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestGrepFindsTheSecretFilesThatIsSecretDoes(t *testing.T) {
	var names []string
	for _, pattern := range slices.Concat(Secret, Credentials, Split("app.conf keys.txt environment .envoy/a ssh/config")) {
		name := "/srv/" + strings.ReplaceAll(strings.Join(pattern, "/"), "*", "x")
		names = append(names, name, strings.ToUpper(name), name+"/inner", name+".example", name+"/a.pub")
		for _, mark := range slices.Concat(backupEndings, []string{"~", ".1", ".2027-01-02", " copy", ".bak.2"}) {
			names = append(names, name+mark)
		}
	}
	for _, name := range []string{"secrets.json", "server.key", "notes.txt"} {
		stem := strings.TrimSuffix(name, path.Ext(name))
		names = append(names, "/#"+name+"#", "/"+stem+" (1)"+path.Ext(name), "/"+stem+" - Copy"+path.Ext(name))
	}
	secret, harmless := Expressions()
	grep := exec.Command("sh", "-c", `grep -iE -e "$0" | grep -viE -e "$1"`, secret, harmless)
	grep.Stdin = strings.NewReader(strings.Join(names, "/\n") + "/\n")
	out, err := grep.Output()
	if err != nil {
		t.Fatal(err)
	}
	found := strings.Split(string(out), "/\n")
	for _, name := range names {
		if got := slices.Contains(found, name); got != IsSecret(name) {
			t.Errorf("grep takes %q for a secret file: %v", name, got)
		}
	}
}
