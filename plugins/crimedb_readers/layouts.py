"""The layouts of the big open-data portals. Names are matched by their letters and digits alone."""

from crimedb import IncidentLayout

LAPD = IncidentLayout(
    "LAPD",
    columns={
        "incident_id": ["DR_NO", "DR Number"],
        "offence": ["Crm Cd Desc", "Crime Code Description"],
        "occurred_at": ["DATE OCC", "Date Occurred"],
        "occurred_time": ["TIME OCC", "Time Occurred"],
        "reported_at": ["Date Rptd", "Date Reported"],
        "area": ["AREA", "Area ID"],
        "premises": ["Premis Desc", "Premise Description"],
        "x": "LON",
        "y": "LAT",
        "geom": ["Location 1", "Location"],
        "victim_age": ["Vict Age", "Victim Age"],
        "victim_sex": ["Vict Sex", "Victim Sex"],
        "victim_ethnicity": ["Vict Descent", "Victim Descent"],
    },
    recognized_by=["incident_id", "occurred_at"],
    date_format="%m/%d/%Y",
    unknown={"victim_age": ["0"], "victim_sex": ["X", "-"], "victim_ethnicity": ["X", "-"]},
    digits={"incident_id": 9, "area": 1},
)

NYPD = IncidentLayout(
    "NYPD",
    columns={
        "incident_id": "CMPLNT_NUM",
        "offence": "OFNS_DESC",
        "occurred_at": "CMPLNT_FR_DT",
        "occurred_time": "CMPLNT_FR_TM",
        "occurred_until": "CMPLNT_TO_DT",
        "until_time": "CMPLNT_TO_TM",
        "reported_at": "RPT_DT",
        "area": "ADDR_PCT_CD",
        "premises": "PREM_TYP_DESC",
        "x": "Longitude",
        "y": "Latitude",
        "geom": "Lat_Lon",
        "victim_age_group": "VIC_AGE_GROUP",
        "victim_sex": "VIC_SEX",
        "victim_ethnicity": "VIC_RACE",
    },
    recognized_by=["occurred_at"],
    date_format="%m/%d/%Y",
    unknown={
        "*": ["NA", "(null)"],
        "victim_age_group": ["UNKNOWN"],
        "victim_sex": ["U"],
        "victim_ethnicity": ["UNKNOWN"],
    },
    digits={"area": 1},
)

CHICAGO = IncidentLayout(
    "Chicago",
    columns={
        "incident_id": ["ID", "Case Number", "CASE#"],
        "offence": ["Primary Type", "Primary Description"],
        "occurred_at": ["Date", "Date of Occurrence"],
        "area": "District",
        "premises": "Location Description",
        "x": "Longitude",
        "y": "Latitude",
        "geom": "Location",
    },
    recognized_by=["offence", "occurred_at", "premises"],
    date_format="%m/%d/%Y",
    unknown={"*": ["NA"]},
    digits={"area": 1},
)

POLICE_UK = IncidentLayout(
    "data.police.uk",
    columns={
        "incident_id": "Crime ID",
        "offence": "Crime type",
        "occurred_at": "Month",
        "area": "LSOA code",
        "x": "Longitude",
        "y": "Latitude",
    },
    recognized_by=["offence", "occurred_at", "area"],
)

POLICE_UK_GRID = IncidentLayout(
    "data.police.uk, National Grid",
    columns={"offence": "Crime type", "occurred_at": "Month", "x": "Easting", "y": "Northing"},
    recognized_by=["offence", "occurred_at", "x", "y"],
    crs="EPSG:27700",
)

BUILT_IN = [LAPD, NYPD, CHICAGO, POLICE_UK, POLICE_UK_GRID]
