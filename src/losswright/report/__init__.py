"""Terminal tables, plots and the HTML page. All of it renders from a study's summary and details."""
