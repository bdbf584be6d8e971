"""From a file to records with their links and order. Nothing here touches the database."""
