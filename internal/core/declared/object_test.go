package declared

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMistakenObjectIsRefusedWithItsCause(t *testing.T) {
	for _, c := range []struct{ keys, words string }{
		{`secret = "my db"`, "Modal's names are"},
		{`secret = "db"; keys = ["URL=plum-river"]`, "names only"},
		{`secret = "db"; keys = ["URL"]; absent = true`, "means nothing beside absent"},
		{`queue = "jobs"; max_length = -1`, "whole number"},
		{`function = "web"`, "APP/NAME"},
		{`function = "shop/web/2"`, "APP/NAME"},
		{`function = "shop/web"; max_length = 1`, "no key of a function check"},
	} {
		_, err := Draft{strings.Split(c.keys, "; ")}.Validate()
		if said := fmt.Sprint(err); !strings.Contains(said, c.words) || strings.Contains(said, "plum") {
			t.Errorf("%s gave %v", c.keys, err)
		}
	}
}
