package gate

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/guard/gate/checkout"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestALossThroughALinkOfTheSameCallAsks(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.wantAll(s, "lose-work", "ln -s data l && rm -rf l/", "ln -s data l && rm l/*", "ln -s app.db l; echo > l", "ln app.db l; echo > l", "ln -sr data src/l; rm src/l/*",
		"ln -s ../data plain/l; ln -s plain/l m; rm m/customers.csv")
	d.wantAll(s, "ordinary", "ln -s data l && rm l", "ln -s plain l && rm l/*")
}

func TestUnpackingAsksOnlyIfAMemberLandsOnTheOnlyCopy(t *testing.T) {
	d := newCheckout(t)
	d.git(d.work, "archive", "-o", "all.tgz", "HEAD")
	d.git(d.work, "archive", "-o", "all.zip", "HEAD")
	d.git(d.work, "archive", "-o", "plain.tar", "HEAD", "plain")
	d.git(d.work, "archive", "-o", "below.tar", "--prefix=v1/", "HEAD")
	d.write(d.work+"/other.tar.xz", "\xfd7zXZ")
	s := d.everyday("")
	d.wantAll(s, "lose-work", "tar xzf all.tgz", "unzip -o all.zip", "unzip -oj all.zip -d src", "tar xf below.tar --strip-components=1",
		"git archive HEAD | tar x", "tar xf other.tar.xz -C data", "git archive -o new.tar HEAD && tar xf new.tar")
	d.wantAll(s, "lose-work", "gunzip -f app.db.gz", "zstd -df app.db.zst", "xz -f other.tar")
	d.wantAll(s, "ordinary", "gunzip app.db.gz", "gzip -f app.db", "tar xf plain.tar", "tar xf below.tar", "tar xkf all.tgz", "tar tf all.tgz", "unzip all.zip", "unzip -o all.zip -d plain",
		"mkdir new && git archive HEAD | tar x -C new", "tar xf other.tar.xz -C dist")
}

func TestAToolThatEmptiesAFolderOrTakesBackADiffAsks(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.wantAll(s, "lose-work", "python3 -m venv --clear data", "uv venv --clear data", "virtualenv --clear data",
		"npx vite build --outDir data --emptyOutDir", "uv run --package a --env-file .env rm -r data", "git sparse-checkout set src")
	d.wantAll(s, "discard-work", "git diff | git apply -R", "git diff src | patch -Rp1")
	d.wantAll(s, "ordinary", "python3 -m venv --clear .venv", "npx vite build --outDir dist --emptyOutDir", "git apply -R a.patch",
		"git diff | git apply -R --check", "uv run --env-file .env pytest", "git stash -u", "git stash -a -- ':!*.env'")
	d.want(s, "", "git stash -a", "reach-secret", "git stash push --all", "reach-secret", "uv run --env-file .env env", "environment-dump")
}

func TestGitsOwnLoopsAreJudgedWithTheirOptionsAndInTheirFolders(t *testing.T) {
	d := newCheckout(t)
	d.commit(d.work+"/module", map[string]string{"a": "a"})
	d.write(d.work+"/.gitmodules", "[submodule \"m\"]\n\tpath = module\n")
	s := d.everyday("")
	d.want(s, "", "git submodule foreach git reset --hard", "ordinary", "git bisect run git reset --hard", "discard-work")
	d.write(d.work+"/module/a", "edited")
	d.wantAll(s, "discard-work", "git submodule foreach git reset --hard", "git submodule --quiet foreach --recursive 'git checkout .'")
}

func TestASearchMeetsEveryKindOfSecretName(t *testing.T) {
	for _, name := range []string{".ssh/deep/any", ".docker/config.json", "a/.env.bak", "a/tls.key~", "conf/prod/db.yml", "a.vault"} {
		d := newCheckout(t)
		d.write(d.work+"/plain/"+name, "x")
		d.want(d.everyday(`gate.files.secret = ["conf/prod/*.yml", "*.vault"]`), "", "grep -r x plain", "reach-secret", "grep -r x bin", "ordinary")
	}
}

// Git writes each form of index. The edit keeps the file's size and its time of modification.
func TestTheIndexSparesOnlyUntouchedFiles(t *testing.T) {
	testenv.Need(t, "git", "git")
	long := "deep/" + strings.Repeat("n", 200)
	for _, form := range [][]string{{"--index-version=2"}, {"--skip-worktree", "b"}, {"--index-version=4"}, {"--assume-unchanged", "z"}, {"--split-index"}} {
		d := newDesk(t)
		top, old := d.user+"/code/lib", time.Now().Add(-time.Hour)
		files := map[string]string{"a": "1", "b": "2", long: "3", "z": "4"}
		d.plant(top, files)
		for name := range files {
			d.must(os.Chtimes(top+"/"+name, old, old))
		}
		d.commit(top, nil)
		d.git(top, append([]string{"update-index"}, form...)...)
		time.Sleep(20 * time.Millisecond) // a tick of the kernel's clock
		d.write(top+"/z", "5")
		d.must(os.Chtimes(top+"/z", old, old))
		want := []string{top + "/z"}
		if form[0] == "--split-index" || runtime.GOOS == "windows" {
			want = []string{top + "/a", top + "/b", top + "/" + long, top + "/z"}
		}
		if got, err := checkout.Open(t.Context(), top).Touched(top, ":/"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v", form, got, err)
		}
	}
}

func TestAnEditInPlaceThatLeavesNothingAsks(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	for _, edit := range []string{"sed -i d", "sed -i '' d", "sed -i -n ''", "sed -ni s/a/b/", "sed -i '1,$d'", "sed --in-place -e s/a/b/ -e d", "sed -i '/^/d'",
		"sed -Ei 's/.*//'", "sed -i Q", "perl -i -ne s/a/b/", "perl -0pi -e 's/.*//s'"} {
		d.want(s, "", edit+" src/app.ts", "lose-work", edit+" src/util.ts", "ordinary")
	}
	for _, edit := range []string{"sed -i 3d", "sed -i '$d'", "sed -i '/^$/d'", "sed -i '/a/{n;d;}'", "sed -i '/a/b;d'", "sed -i '/a/p;d'", "sed -ni s/a/b/gp", "sed -i.bak d",
		"sed -in s/a/b/", "sed -n ''", "sed -i 's/#.*//'", "sed -i '/a/s/.*//'", "sed -i '2,$d'", "perl -pi -e s/a/b/", "perl -i.bak -ne s/a/b/"} {
		d.want(s, "", edit+" src/app.ts", "ordinary")
	}
	d.want(s, "", "perl -i -ne '' src/app.ts", "unknown-code")
}
