"""The HTML page that `mercer train --report` writes."""
