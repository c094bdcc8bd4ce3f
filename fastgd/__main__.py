"""``python -m fastgd``"""

from fastgd._cli.main import main

raise SystemExit(main())
