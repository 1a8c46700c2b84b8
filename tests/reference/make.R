# Writes r.json, the R output that the tests compare with. From the project's root:
#   Rscript tests/reference/make.R     (needs car, lmtest, sandwich, leaps and jsonlite)
suppressMessages({library(car); library(lmtest); library(sandwich); library(splines)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
wages <- read.csv("specs/data/wages.csv", stringsAsFactors = TRUE)
ames <- read.csv("specs/data/ames.csv.gz", stringsAsFactors = TRUE)
pair <- function(test) unname(c(test$statistic, test$p.value))
errors <- function(v) unname(sqrt(diag(v)))

m <- lm(log(wage) ~ education + experience + occupation + gender + education:gender, wages)
weighted <- lm(log(wage) ~ education + gender, wages, weights = age)
curved <- lm(wage ~ poly(education, 2) + bs(experience, df = 5) + ns(age, df = 3), wages)
new <- data.frame(education = c(9, 16), experience = c(3, 30), age = c(20, 50))
path <- step(lm(log(Sale_Price) ~ 1, ames), formula(lm(log(Sale_Price) ~ ., ames)),
             k = log(nrow(ames)), trace = 0)

jsonlite::write_json(list(
  version = R.version.string,
  wages = list(
    aic = AIC(m), bic = BIC(m), gvif = suppressMessages(unname(vif(m)[, 1])),
    type2 = head(Anova(m)$`F value`, -1),
    breusch_pagan = pair(bptest(m)), breusch_godfrey = pair(bgtest(m)),
    reset = pair(resettest(m)), shapiro_wilk = pair(shapiro.test(resid(m))),
    hc3 = errors(vcovHC(m, "HC3")), hac = errors(NeweyWest(m, 3, prewhite = FALSE)),
    cluster = errors(vcovCL(m, wages$age, type = "HC1"))),
  weighted = list(aic = AIC(weighted), adj_r2 = summary(weighted)$adj.r.squared),
  curved = list(poly = unname(coef(curved)[2:3]), rss = deviance(curved),
                predicted = unname(predict(curved, new, interval = "prediction"))),
  ames = list(path = as.character(path$anova$Step[-1]), bic = BIC(path))
), "tests/reference/r.json", auto_unbox = TRUE, digits = I(14), pretty = TRUE)
